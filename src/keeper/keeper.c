#include "keeper/keeper.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "keeper/attempt.h"
#include "ledger/ledger.h"
#include "model/claim.h"

#define METRICS_SECONDS 0.5
#define CURVES_SECONDS 10.0
#define REVIVE_SECONDS 2.0
#define LEAST_QUIET_PERIOD 0.05

/* How long a new berth-keeper waits for the daemon that started it. */
#define FIRST_CONTACT_SECONDS 10.0

struct keeper {
    const struct keeper_setup *setup;
    sigset_t job_mask;
    int signals, bell;
    struct channel daemon;
    bool contacted, dismissed; /* a daemon has connected; the last one said goodbye */
    json_t *context;
    struct ledger *ledger;                   /* its post's, which serves every attempt */
    struct attempt attempt;                  /* running while it has an order */
    double metrics_at, curves_at, revive_at; /* no sooner than these */
    double quiet_at;
    size_t rungs_sent;
    struct held_claims claims;
    bool finished;
    int status;
};

static bool is_running(const struct keeper *keeper)
{
    return keeper->attempt.order != NULL;
}

static void send_to_daemon(struct keeper *keeper, json_t *message)
{
    if (keeper->daemon.fd >= 0)
        channel_send(&keeper->daemon, message);
    else
        json_decref(message);
}

static void finish(struct keeper *keeper, int status)
{
    keeper->finished = true;
    keeper->status = status;
}

static void revive_daemon(struct keeper *keeper)
{
    if (keeper->daemon.fd >= 0 || !keeper->setup->revive || clock_steady() < keeper->revive_at)
        return;
    keeper->revive_at = clock_steady() + REVIVE_SECONDS;
    if (keeper->setup->revive(keeper->setup->data) < 0 && !is_running(keeper))
        finish(keeper, W_EXITCODE(125, 0));
}

static void start_attempt(struct keeper *keeper, json_t *order)
{
    if (get(order, "context")) {
        json_decref(keeper->context);
        keeper->context = json_incref(get(order, "context"));
    }
    if (streq(get_text(order, "kind"), "auto")) {
        char *path = xasprintf("%s" LEDGER_GROW_FIFO_SUFFIX, get_text(order, "ledger"));
        keeper->bell = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
        free(path);
    }
    claims_hold(&keeper->claims, get(order, "claims"));
    keeper->quiet_at =
        get(order, "quiet_period") ? clock_steady() + get_real(order, "quiet_period") : INFINITY;
    keeper->metrics_at = keeper->rungs_sent = 0;
    keeper->curves_at = clock_steady() + CURVES_SECONDS;
    attempt_start(&keeper->attempt, json_incref(order), keeper->context,
                  keeper->setup->post.journal, &keeper->job_mask, keeper->setup->helper);
    if (!keeper->ledger && get(order, "ledger"))
        keeper->ledger = ledger_open(get_text(order, "ledger"));
}

static void end_attempt(struct keeper *keeper)
{
    const struct attempt *attempt = &keeper->attempt;
    int status = attempt->launch_status ? W_EXITCODE(attempt->launch_status, 0)
                 : attempt->stopped && attempt->stopped != STOP_INTERRUPT && attempt->status == 0
                     ? W_EXITCODE(1, 0)
                     : attempt->status;
    bool last = status == 0 || get_bool(attempt->order, "last") ||
                attempt->stopped == STOP_CANCEL || attempt->stopped == STOP_INTERRUPT ||
                (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
    bool interrupted = attempt->stopped == STOP_INTERRUPT;

    json_t *outcome = attempt_finish(&keeper->attempt, keeper->ledger),
           *message = message_create("ended");
    put_bool(outcome, "leaving", keeper->setup->foreground ? last : interrupted);
    if (keeper->setup->post.journal >= 0)
        journal_write(keeper->setup->post.journal, outcome);
    claims_hold(&keeper->claims, NULL);
    put(message, "outcome", outcome);
    send_to_daemon(keeper, message);
    close_fd(&keeper->bell);
    keeper->status = status;
    keeper->finished = keeper->setup->foreground ? last : interrupted || keeper->daemon.fd < 0;
    /* After a crash, the queue should not have to wait for the user's next command. */
    if (!keeper->setup->foreground && !interrupted && !keeper->dismissed)
        revive_daemon(keeper);
}

static void obey(struct keeper *keeper, json_t *message)
{
    const char *op = get_text(message, "op");
    if (streq(op, "start") && !is_running(keeper) && !keeper->finished)
        start_attempt(keeper, message);
    else if (streq(op, "stop") && is_running(keeper))
        attempt_stop(&keeper->attempt, stop_named(get_text(message, "why")));
    else if (streq(op, "claim") && is_running(keeper))
        claims_hold(&keeper->claims, get(message, "claims"));
    else if (streq(op, "goodbye"))
        keeper->dismissed = true;
    else if (streq(op, "release") && !is_running(keeper))
        finish(keeper, keeper->status ? keeper->status : W_EXITCODE(125, 0));
    if (get(message, "text") && keeper->setup->tell)
        keeper->setup->tell(get_text(message, "text"));
}

static void read_daemon(struct keeper *keeper)
{
    bool open = channel_fill(&keeper->daemon) == 0;
    for (json_t *message; channel_next(&keeper->daemon, &message, NULL) > 0; json_decref(message))
        obey(keeper, message);
    if (open)
        return;
    channel_close(&keeper->daemon);
    if (!keeper->setup->foreground && !is_running(keeper))
        finish(keeper, 0);
}

static void greet_daemon(struct keeper *keeper)
{
    int fd = socket_accept(keeper->setup->post.listener, SOCK_NONBLOCK);
    if (fd < 0)
        return;
    channel_open(&keeper->daemon, fd);
    keeper->contacted = true;
    keeper->dismissed = false;
    keeper->attempt.output.metrics_changed = keeper->attempt.output.metrics != NULL;
    json_t *hello = message_create("hello");
    put_text(hello, "running", get_text(keeper->attempt.order, "token"));
    send_to_daemon(keeper, hello);
}

/* Stops us as Ctrl-Z would have, so that the shell sees it, and returns once we are continued. */
static void suspend(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
}

/* The daemon is told, so that it grants no lease that would stand unused. */
static void suspend_waiting(struct keeper *keeper)
{
    json_t *message = message_create("suspended");
    put_bool(message, "now", true);
    send_to_daemon(keeper, json_incref(message));
    suspend();
    put_bool(message, "now", false);
    send_to_daemon(keeper, message);
}

/* The terminal signals our whole group, job included. What was sent to us alone, we pass on. */
static void forward_signal(struct keeper *keeper, const struct signalfd_siginfo *info)
{
    struct attempt *attempt = &keeper->attempt;
    int signal = info->ssi_signo;
    bool job_has_it = info->ssi_code == SI_KERNEL && (signal != SIGHUP || getsid(0) != getpid());
    if (!job_has_it && attempt->leader)
        kill(attempt->leader, signal);
    if ((signal == SIGTERM || signal == SIGHUP) && attempt->leader && !attempt->stopped)
        attempt->stopped = STOP_INTERRUPT;
}

static void read_signals(struct keeper *keeper)
{
    struct signalfd_siginfo infos[16];
    ssize_t got = read(keeper->signals, infos, sizeof infos);
    for (ssize_t i = 0; i < got / (ssize_t)sizeof *infos; i++) {
        int signal = infos[i].ssi_signo;
        bool foreground = keeper->setup->foreground;
        if (signal == SIGCHLD || signal == SIGPIPE || signal == SIGXFSZ ||
            (!foreground && signal != SIGTERM && signal != SIGINT))
            continue;
        if (is_running(keeper) && foreground)
            forward_signal(keeper, &infos[i]);
        else if (is_running(keeper))
            attempt_stop(&keeper->attempt, STOP_INTERRUPT);
        else if (signal == SIGTSTP)
            suspend_waiting(keeper);
        else
            finish(keeper, W_EXITCODE(0, signal));
    }
}

static void report_metrics(struct keeper *keeper)
{
    struct output *output = &keeper->attempt.output;
    double now = clock_steady();
    if (!output->metrics_changed)
        return;
    size_t rungs = metrics_rung_count(output->metrics);
    if (now < keeper->metrics_at && rungs == keeper->rungs_sent)
        return;
    keeper->metrics_at = now + METRICS_SECONDS;
    if (keeper->daemon.out.length > 0)
        return; /* a daemon that has stopped reading must not make us grow */
    json_t *message = message_create("metrics");
    put(message, "metrics", metrics_summary(output->metrics));
    put(message, "rungs", metrics_rungs(output->metrics));
    send_to_daemon(keeper, message);
    keeper->rungs_sent = rungs;
    output->metrics_changed = false;
    if (now >= keeper->curves_at) {
        keeper->curves_at = now + CURVES_SECONDS;
        output_save_curves(output);
    }
}

static void report_quiet(struct keeper *keeper)
{
    if (clock_steady() < keeper->quiet_at)
        return;
    keeper->quiet_at =
        clock_steady() + MAX(get_real(keeper->attempt.order, "quiet_period"), LEAST_QUIET_PERIOD);
    if (keeper->daemon.out.length > 0)
        return;
    json_t *message = message_create("quiet");
    put_real(message, "seconds", attempt_quiet_seconds(&keeper->attempt));
    send_to_daemon(keeper, message);
}

static void relay_bell(struct keeper *keeper)
{
    char rings[256];
    if (read(keeper->bell, rings, sizeof rings) <= 0)
        return;
    if (keeper->daemon.out.length == 0)
        send_to_daemon(keeper, message_create("grow"));
    revive_daemon(keeper);
}

/* Queued jobs start with every signal at its default. In the foreground, nohup's choices stand. */
static int watch_signals(struct keeper *keeper)
{
    static const int watched[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGTSTP, SIGPIPE, SIGXFSZ};
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < LENGTH(watched); i++) {
        struct sigaction action;
        if (sigaction(watched[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, watched[i]);
    }
    sigprocmask(SIG_BLOCK, &set, &keeper->job_mask);
    return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

static double next_deadline(const struct keeper *keeper, double first_contact)
{
    if (is_running(keeper))
        return MIN(MIN(attempt_deadline(&keeper->attempt), keeper->quiet_at),
                   keeper->attempt.output.metrics_changed ? keeper->metrics_at : INFINITY);
    if (keeper->daemon.fd >= 0)
        return INFINITY;
    return keeper->setup->foreground ? keeper->revive_at : first_contact;
}

static void wait_for_events(struct keeper *keeper, double deadline)
{
    enum { SIGNALS, DAEMON, LISTENER, OUTPUT, BELL, COUNT };
    /* One daemon is read to its end before the next is let in, so orders keep their sequence. */
    struct pollfd fds[COUNT] = {
        [SIGNALS] = {keeper->signals, POLLIN},
        [DAEMON] = {keeper->daemon.fd, POLLIN | (keeper->daemon.out.length ? POLLOUT : 0)},
        [LISTENER] = {keeper->daemon.fd < 0 ? keeper->setup->post.listener : -1, POLLIN},
        [OUTPUT] = {is_running(keeper) ? keeper->attempt.output.pipe : -1, POLLIN},
        [BELL] = {keeper->bell, POLLIN},
    };
    if (poll(fds, COUNT, poll_timeout(deadline)) <= 0)
        return;
    if (fds[OUTPUT].revents)
        output_pump(&keeper->attempt.output);
    if (fds[SIGNALS].revents)
        read_signals(keeper);
    if (fds[DAEMON].revents & POLLOUT)
        channel_flush(&keeper->daemon);
    if (fds[DAEMON].revents & ~POLLOUT)
        read_daemon(keeper);
    if (fds[LISTENER].revents)
        greet_daemon(keeper);
    if (fds[BELL].revents)
        relay_bell(keeper);
}

static bool is_pending(int signal)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, signal);
}

static void tend_attempt(struct keeper *keeper)
{
    struct attempt *attempt = &keeper->attempt;
    if (attempt_advance(attempt)) {
        /* Slurm signals us and the job at once, and the job may exit 0 before we have read ours. */
        if (!attempt->stopped && is_pending(SIGTERM))
            attempt->stopped = STOP_INTERRUPT;
        end_attempt(keeper);
        return;
    }
    if (attempt->stopped && keeper->ledger)
        ledger_end_waits(keeper->ledger);
    report_metrics(keeper);
    report_quiet(keeper);
    if (attempt->suspended && keeper->setup->foreground) {
        suspend();
        kill(attempt->leader, SIGCONT);
    }
    attempt->suspended = false;
}

int keeper_run(const struct keeper_setup *setup)
{
    struct keeper keeper = {.setup = setup, .bell = -1, .context = json_incref(setup->context)};
    double first_contact = clock_steady() + FIRST_CONTACT_SECONDS;
    channel_open(&keeper.daemon, -1);
    keeper.signals = watch_signals(&keeper);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (setup->order)
        start_attempt(&keeper, setup->order);
    if (setup->foreground)
        keeper.revive_at = clock_steady() + REVIVE_SECONDS / 10;

    while (!keeper.finished) {
        if (is_running(&keeper))
            tend_attempt(&keeper);
        else if (setup->foreground)
            revive_daemon(&keeper);
        else if (!keeper.contacted && clock_steady() >= first_contact)
            break;
        if (!keeper.finished)
            wait_for_events(&keeper, next_deadline(&keeper, first_contact));
    }
    channel_close(&keeper.daemon);
    close_fd(&keeper.signals);
    ledger_close(keeper.ledger);
    json_decref(keeper.context);
    return keeper.status;
}

int keeper_mirror_status(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    /* A shell ends its loop at Ctrl-C only if the command died of it. The core would be ours. */
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    prctl(PR_SET_DUMPABLE, 0);
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}
