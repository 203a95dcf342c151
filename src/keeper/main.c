/* The daemon starts berth-keeper with its socket and its journal as descriptors 3 and 4. */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/process.h"
#include "keeper/keeper.h"

static int revive(void *unused)
{
    (void)unused;
    char *argv[] = {installed_path("berthd"), "--revive", NULL};
    pid_t pid = spawn_helper(argv, environ, -1, NULL, 0, NULL);
    if (pid > 0)
        waitpid(pid, NULL, 0); /* The daemon detaches at once. */
    free(argv[0]);
    return pid > 0 ? 0 : -1;
}

int main(void)
{
    const char *runtime = getenv(HELPER_VARIABLE);
    struct keeper_setup setup = {.files = {.listener = 3, .journal = 4}, .revive = revive};
    if (!runtime || fcntl(3, F_SETFD, FD_CLOEXEC) < 0 || fcntl(4, F_SETFD, FD_CLOEXEC) < 0)
        return 2;
    char *helper = xasprintf(HELPER_VARIABLE "=%s", runtime);
    setup.helper = helper;
    keeper_run(&setup);
    free(helper);
    return 0;
}
