/*
 * `berth run` on behalf of another program, such as Python's Executor:
 *
 *   berth-lease REPORT_FD CALLER_PID worker|holder [OPTIONS] -- CMD...
 *
 * A worker is a command that may be ended and begun again, as --gpu-mem auto requires. For a
 * holder, it is the caller that uses the lease, for as long as the command runs. Our own messages
 * go to REPORT_FD, which closes when the lease has ended. We end when the calling thread does.
 *
 * SIGUSR2 gives up the wait. It spares a command that has begun, which starts with it blocked.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/submitting.h"
#include "client/worker.h"

enum { REPORT_FD = 1, CALLER_PID, ROLE, OPTIONS };

/* Only the stream is moved. The command inherits descriptor 2, which is still the caller's. */
static int report_to(const char *word, struct error *err)
{
    int64_t fd;
    if (parse_integer("REPORT_FD", word, 0, INT32_MAX, &fd, err) < 0)
        return -1;
    FILE *report = fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 ? fdopen(fd, "w") : NULL;
    if (!report)
        return fail_errno(err, "cannot report to descriptor %s", word);
    setlinebuf(report);
    stderr = report;
    return 0;
}

/* Whatever the caller ignored or blocked, we have inherited. */
static void set_signals(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGUSR2, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
}

static int end_with_caller(const char *word, struct error *err)
{
    int64_t caller;
    if (parse_integer("CALLER_PID", word, 1, INT32_MAX, &caller, err) < 0)
        return -1;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    return getppid() == caller ? 0 : fail(err, "process %s, the caller, has ended", word);
}

static int run(struct invocation *invocation, int argc, char **argv, struct error *err)
{
    if (argc <= OPTIONS)
        return refuse(err, "berth-lease is for berth's Python package; use 'berth run'");
    if (report_to(argv[REPORT_FD], err) < 0 || end_with_caller(argv[CALLER_PID], err) < 0)
        return -1;
    bool worker = streq(argv[ROLE], "worker");
    argv[ROLE] = (char *)command_run.name;
    if (invocation_parse(invocation, argv + ROLE, err) < 0 ||
        !(invocation->client = client_create(err)))
        return -1;
    const char *ledgers = getenv(LEDGER_VARIABLE);
    if (ledgers)
        setenv(OUTER_LEDGER_VARIABLE, ledgers, 1);
    struct submission submission = {.restartable = worker, .holder = worker ? 0 : getppid()};
    return run_in_foreground(invocation, submission, err);
}

int main(int argc, char **argv)
{
    struct invocation invocation = {0};
    struct error err = {0};
    set_signals();
    int code = run(&invocation, argc, argv, &err);
    if (code < 0) {
        say("%s", err.text);
        code = err.refused ? EXIT_USAGE : EXIT_OWN_FAILURE;
    }
    invocation_free(&invocation);
    return code;
}
