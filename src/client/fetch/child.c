#include "client/fetch/child.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

enum { COMPLAINT_BYTES = 4096, NOT_FOUND = 127 };

int child_start(struct child *child, char *const argv[], char *const env[], int extra_fd,
                struct error *err)
{
    int data[2] = {-1, -1}, control[2] = {-1, -1};
    FILE *complaints = tmpfile();
    pid_t pid;
    if (!complaints || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, data) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) < 0)
        pid = fail_errno(err, "cannot prepare to start %s", argv[0]);
    else
        pid = spawn_helper(argv, env, fileno(complaints), (int[]){data[1], control[1], extra_fd},
                           extra_fd < 0 ? 2 : 3, err);
    close_fd(&data[1]);
    close_fd(&control[1]);
    *child = (struct child){MAX(pid, 0), data[0], control[0], complaints};
    if (pid < 0)
        child_finish(child, NULL);
    return pid < 0 ? -1 : 0;
}

int child_start_script(struct child *child, const char *script, const char *folder, int extra_fd,
                       struct error *err)
{
    char *path = xasprintf("PATH=%s", getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin");
    char *argv[] = {"/bin/sh", "-c", (char *)script, "sh", (char *)folder, NULL};
    int result = child_start(child, argv, (char *[]){path, NULL}, extra_fd, err);
    free(path);
    return result;
}

int child_send(const struct child *child, const char *bytes, size_t length)
{
    for (ssize_t sent; length > 0; bytes += sent, length -= sent)
        if ((sent = TEMP_FAILURE_RETRY(send(child->data, bytes, length, MSG_NOSIGNAL))) < 0)
            return -1;
    return 0;
}

char *child_complaints(const struct child *child)
{
    char text[COMPLAINT_BYTES];
    ssize_t length = pread(fileno(child->complaints), text, sizeof text, 0);
    return xstrndup(text, MAX(length, 0));
}

/* A process that our caller has forked meanwhile may hold the socket too. */
static void hang_up(int *fd)
{
    if (*fd >= 0)
        shutdown(*fd, SHUT_RDWR);
    close_fd(fd);
}

int child_finish(struct child *child, char **complaints)
{
    int status = 0;
    hang_up(&child->data);
    hang_up(&child->control);
    bool reaped = child->pid && TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)) > 0;
    if (complaints)
        *complaints = child_complaints(child);
    if (child->complaints)
        fclose(child->complaints);
    child->complaints = NULL;
    child->pid = 0;
    return reaped && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int fail_as_tar(int code, const char *complaints, struct error *err)
{
    if (code == NOT_FOUND)
        return fail(err, "there is no tar on the PATH; install GNU tar");
    if (!*complaints)
        return fail(err, "tar was stopped; try again");
    return fail(err, "%.*s", (int)strcspn(complaints, "\n"), complaints);
}
