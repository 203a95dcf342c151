#include "cli/remote/hangup.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/units.h"
#include "keeper/keeper.h"

/* Closes the source at its end. A write fails only after a hang-up, which poll() reports. */
static void pump(struct pollfd *source, int to)
{
    static char bytes[64 * KIB];
    if (!source->revents)
        return;
    ssize_t got = TEMP_FAILURE_RETRY(read(source->fd, bytes, sizeof bytes));
    if (got > 0)
        write_all(to, bytes, got);
    else
        close_fd(&source->fd);
}

/* Returns the keeper's wait status. */
static int relay(pid_t keeper, int output, int errors)
{
    enum { OUTPUT, ERRORS, CONNECTION, COUNT };
    struct pollfd fds[COUNT] = {
        [OUTPUT] = {output, POLLIN},
        [ERRORS] = {errors, POLLIN},
        [CONNECTION] = {STDOUT_FILENO}, /* POLLERR and POLLHUP are reported unasked. */
    };
    /* The keeper shares our process group, and it alone decides what a signal means. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    while (fds[OUTPUT].fd >= 0 || fds[ERRORS].fd >= 0) {
        if (poll(fds, COUNT, -1) < 0)
            continue;
        if (fds[CONNECTION].revents) {
            fds[CONNECTION].fd = -1;
            keeper_request_stop(keeper);
        }
        pump(&fds[OUTPUT], STDOUT_FILENO);
        pump(&fds[ERRORS], STDERR_FILENO);
    }
    int status = W_EXITCODE(125, 0);
    TEMP_FAILURE_RETRY(waitpid(keeper, &status, 0));
    return status;
}

int stop_at_hangup(struct error *err)
{
    int output[2] = {-1, -1}, errors[2] = {-1, -1}, result = 0;
    pid_t keeper;
    if (pipe2(output, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0 || (keeper = fork()) < 0) {
        result = fail_errno(err, "cannot start a process to watch the connection");
    } else if (keeper == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(output[1], STDOUT_FILENO);
        dup2(errors[1], STDERR_FILENO);
    } else {
        close(output[1]);
        close(errors[1]);
        _exit(keeper_mirror_status(relay(keeper, output[0], errors[0])));
    }
    for (int end = 0; end < 2; end++) {
        close_fd(&output[end]);
        close_fd(&errors[end]);
    }
    return result;
}
