/*
 * Does the work of `berth run` for another program, such as Python's Executor:
 *
 *   berth-lease REPORT_FD CALLER_PID worker|holder [OPTIONS] -- CMD...
 *
 * With "worker", the command may be stopped and restarted, as --gpu-mem auto requires. With
 * "holder", the caller itself uses the lease for as long as the command runs. This program writes
 * its messages to REPORT_FD, which closes when the lease has ended. It exits when the thread that
 * started it does.
 *
 * SIGUSR2 abandons the wait for a lease. It does not affect a command that has already started,
 * because the command starts with that signal blocked. From Slurm, it is only a warning.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/output.h"
#include "cli/slurm_signals.h"
#include "cli/submitting.h"
#include "client/worker.h"

enum { REPORT_FD = 1, CALLER_PID, ROLE, OPTIONS };

/* Only our stderr stream is redirected. The command still inherits the caller's descriptor 2. */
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

/* This process inherits the signals that the caller ignored or blocked, so it resets them. */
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
    slurm_catch_signals(&invocation->client->home);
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
