#include "daemon/dispatch/slurm_query.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"

int slurm_query_start(const char *job)
{
    char script[] = "exec timeout 10 squeue -h -t COMPLETING -o '<%A>' -j \"$0\" >&3";
    char *argv[] = {"/bin/sh", "-c", script, (char *)job, NULL};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    if (spawn_helper(argv, environ, STDERR_FILENO, &ends[1], 1, NULL) < 0)
        close_fd(&ends[0]);
    close(ends[1]);
    return ends[0];
}

/* One task of an array has the array's id, and for that id squeue lists the other tasks too. */
bool slurm_query_says_ending(int fd, const char *job)
{
    struct buffer listed = {0};
    char *wanted = xasprintf("<%s>", job);
    read_all(fd, "squeue", MIB, &listed, NULL);
    bool ending = strstr(buffer_text(&listed), wanted) != NULL;
    free(wanted);
    buffer_free(&listed);
    close_fd(&fd);
    return ending;
}
