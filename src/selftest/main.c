/*
 * berth-selftest DURATION. selftest_run() starts this program with a socket as descriptor 3.
 *
 * The checks run in a child, because any call that involves the driver can hang. The parent cleans
 * up when the child ends, the time runs out or the caller closes the socket.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "selftest/plan.h"
#include "selftest/redact.h"

enum { CALLER_FD = 3 };

/* These are fractions of DURATION. */
#define STEP_FRACTION 0.33
#define CHECKS_FRACTION 0.87
#define CHILD_FRACTION 0.93
#define CLEANUP_FRACTION 0.05

/* Even the shortest test needs this long to end its jobs. */
#define MIN_CLEANUP_SECONDS 3.0

/* `problem` says why the checks could not run, or is NULL. */
static void conclude(struct session *session, const char *problem)
{
    json_t *message = json_object();
    put_text(message, "problem", problem);
    put_bool(message, "complete", true);
    channel_send(&session->caller, message);
}

static _Noreturn void run_checks(struct session *session)
{
    struct error err;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    conclude(session, plan_run(session, &err) < 0 ? err.text : NULL);
    _exit(0);
}

static int supervise(struct session *session, double deadline, struct error *err)
{
    int alive[2]; /* closes when the child ends */
    if (pipe2(alive, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    channel_close(&session->client->channel); /* each process makes a connection of its own */
    pid_t child = fork();
    if (child == 0)
        run_checks(session);
    close_fd(&alive[1]);
    int result = child < 0 ? fail_errno(err, "cannot start a process") : 0;
    if (child > 0) {
        struct pollfd watched[] = {{alive[0], POLLIN}, {CALLER_FD, POLLIN}};
        if (poll(watched, LENGTH(watched), poll_timeout(deadline)) == 0)
            result = fail(
                err,
                "the NVIDIA driver did not answer in time; if nvidia-smi is only slow, " CURE_TIME);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    close_fd(&alive[0]);
    return result;
}

int main(int argc, char **argv)
{
    double seconds, started = clock_steady();
    if (argc != 2 || parse_duration("the time", argv[1], &seconds, NULL) < 0 ||
        fcntl(CALLER_FD, F_SETFD, FD_CLOEXEC) < 0) {
        fputs("berth-selftest: berth starts this by itself; use 'berth doctor --test'\n", stderr);
        return 2;
    }
    struct error err;
    struct session session = {.deadline = started + CHECKS_FRACTION * seconds,
                              .step_timeout = STEP_FRACTION * seconds};
    channel_open(&session.caller, CALLER_FD);
    if (session_open(&session, &err) < 0) {
        redact(&err);
        conclude(&session, err.text);
    } else if (supervise(&session, started + CHILD_FRACTION * seconds, &err) < 0) {
        conclude(&session, err.text);
    }
    session_close(&session, clock_steady() + MAX(CLEANUP_FRACTION * seconds, MIN_CLEANUP_SECONDS));
    return 0;
}
