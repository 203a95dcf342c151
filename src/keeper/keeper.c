#include "keeper/keeper.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "keeper/execution.h"
#include "model/claim.h"
#include "model/slurm.h"

/* These are the least intervals at which a keeper repeats each kind of work. */
#define METRICS_SECONDS 0.5
#define REVIVE_SECONDS 2.0
#define JOURNAL_SECONDS 0.5
#define QUIET_SECONDS 0.05
#define PROGRESS_SECONDS 0.04

/* An older job needs fewer reports of progress: this many in its age, or one a second. */
#define PROGRESS_REPORTS_PER_AGE 50

/* How long a new berth-keeper waits for the daemon that started it. */
#define FIRST_CONTACT_SECONDS 10.0

/* keeper_request_stop() sends this value with its SIGTERM. */
enum { STOP_REQUEST = 1 };

struct keeper {
    const struct keeper_setup *setup;
    sigset_t job_mask;
    int signals, grow_fifo;
    struct channel daemon;
    bool contacted; /* Some daemon has connected. */
    bool dismissed; /* The last daemon said goodbye. */
    struct launch_context context;
    struct ledger *ledger; /* One ledger serves every attempt. */
    bool running;
    struct execution execution;
    struct outcome unsaved; /* It has a token while the journal has not taken the last outcome. */
    double metrics_at, revive_at, quiet_at; /* Each is next due at this steady time. */
    size_t rungs_sent;
    double started, progress_at;
    struct output_progress progress;
    struct held_claims claims;
    bool finished;
    int status;
};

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

static bool has_work(const struct keeper *keeper)
{
    return !keeper->finished || keeper->unsaved.token;
}

static void revive_daemon(struct keeper *keeper)
{
    if (keeper->daemon.fd >= 0 || !keeper->setup->revive || clock_steady() < keeper->revive_at)
        return;
    keeper->revive_at = clock_steady() + REVIVE_SECONDS;
    if (keeper->setup->revive(keeper->setup->data) < 0 && !keeper->running)
        finish(keeper, W_EXITCODE(125, 0));
}

static void make_absolute(char **path, const char *folder)
{
    char *given = *path;
    if (*given == '/')
        return;
    *path = xasprintf("%s/%s", folder, given);
    free(given);
}

/* Takes over the spec's members. */
static void start_attempt(struct keeper *keeper, struct launch_spec spec)
{
    if (spec.kind == LEASE_AUTO && spec.ledger) {
        char *path = xasprintf("%s" LEDGER_GROW_FIFO_SUFFIX, spec.ledger);
        keeper->grow_fifo = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
        free(path);
    }
    for (size_t i = 0; keeper->context.cwd && i < spec.metrics_from.count; i++)
        make_absolute(&spec.metrics_from.items[i], keeper->context.cwd);
    claims_hold(&keeper->claims, spec.claims);
    keeper->quiet_at = spec.quiet_period > 0 ? clock_steady() + spec.quiet_period : INFINITY;
    keeper->metrics_at = keeper->rungs_sent = 0;
    keeper->started = keeper->progress_at = clock_steady();
    keeper->progress = (struct output_progress){0};
    keeper->running = true;
    execution_init(&keeper->execution, spec, keeper->setup->helper);
    execution_start(&keeper->execution, &keeper->context, keeper->setup->files.journal,
                    &keeper->job_mask);
    if (!keeper->ledger && spec.ledger)
        keeper->ledger = ledger_open(spec.ledger);
}

static int set_context(struct keeper *keeper, const json_t *context, struct error *err)
{
    if (!context)
        return 0;
    record_free(launch_context_fields, &keeper->context);
    return record_decode(launch_context_fields, context, &keeper->context, err);
}

/*
 * A message that cannot be read is a failure to launch. The keeper then leaves, because the daemon
 * would take it to have the message's context.
 */
static void obey_start(struct keeper *keeper, const json_t *message)
{
    struct launch_spec spec = {0};
    struct error err;
    record_free(outcome_fields, &keeper->unsaved); /* The daemon commits before it sends. */
    if (record_decode(launch_spec_fields, message, &spec, &err) == 0 &&
        set_context(keeper, spec.context, &err) == 0) {
        start_attempt(keeper, spec);
        return;
    }
    record_free(launch_spec_fields, &spec);
    spec = (struct launch_spec){.token = xstrdup(get_text(message, "token")), .last = true};
    fail(&err, "the keeper cannot read the daemon's message: %s; submit the job again", err.text);
    keeper->running = true;
    execution_init(&keeper->execution, spec, keeper->setup->helper);
    execution_refuse(&keeper->execution, err.text);
}

/* A job that berth stopped has not succeeded, even if it exited 0. */
static int status_of(const struct execution *execution)
{
    enum stop stopped = execution->outcome.stopped;
    if (execution->outcome.launch_error)
        return W_EXITCODE(execution->outcome.launch_error, 0);
    return stopped && stopped != STOP_INTERRUPT && execution->status == 0 ? W_EXITCODE(1, 0)
                                                                          : execution->status;
}

static json_t *report_of(const struct outcome *outcome)
{
    json_t *message = message_create("ended");
    put(message, "outcome", record_encode(outcome_fields, outcome, NULL));
    return message;
}

/* Until the outcome is on disk, in the journal or in the store, only this process has it. */
static void save_outcome(struct keeper *keeper)
{
    const struct keeper_files *files = &keeper->setup->files;
    /* The user's shell must not be kept waiting, and it gets the status anyway. */
    if (journal_write(files->journal, outcome_fields, &keeper->unsaved) == 0 ||
        keeper->setup->foreground || !keeper_files_are_wanted(files))
        record_free(outcome_fields, &keeper->unsaved);
}

static void end_attempt(struct keeper *keeper)
{
    const struct keeper_setup *setup = keeper->setup;
    enum stop stopped = keeper->execution.outcome.stopped;
    int status = keeper->status = status_of(&keeper->execution);
    bool leaving = keeper->execution.spec.last || stopped == STOP_INTERRUPT;
    if (setup->foreground)
        leaving |= status == 0 || stopped == STOP_CANCEL ||
                   (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);

    struct outcome outcome = execution_finish(&keeper->execution, keeper->ledger);
    keeper->running = false;
    outcome.leaving = leaving;
    json_t *report = report_of(&outcome);
    keeper->unsaved = outcome;
    save_outcome(keeper);
    claims_hold(&keeper->claims, NULL);
    send_to_daemon(keeper, report);
    close_fd(&keeper->grow_fifo);
    keeper->finished = leaving || (!setup->foreground && keeper->daemon.fd < 0);
    /* If the daemon has crashed, the queue should not wait for the user's next command. */
    if (!setup->foreground && !leaving && !keeper->dismissed)
        revive_daemon(keeper);
}

static enum stop stop_reason(const json_t *message)
{
    int why = enum_parse(&stop_names, "why", get_text(message, "why"), NULL);
    return why < 0 ? STOP_OTHER : why;
}

static void obey(struct keeper *keeper, json_t *message)
{
    const char *op = get_text(message, "op");
    if (streq(op, "start") && !keeper->running && !keeper->finished)
        obey_start(keeper, message);
    else if (streq(op, "stop") && keeper->running)
        execution_stop(&keeper->execution, stop_reason(message),
                       json_string_value(get(message, "note")));
    else if (streq(op, "timeout") && keeper->running)
        execution_set_timeout(&keeper->execution, get_real(message, "seconds"));
    else if (streq(op, "claim") && keeper->running)
        claims_hold(&keeper->claims, get(message, "claims"));
    else if (streq(op, "goodbye"))
        keeper->dismissed = true;
    else if (streq(op, "release") && !keeper->running)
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
    if (!keeper->setup->foreground && !keeper->running)
        finish(keeper, 0);
    /* The other keepers need a moment to do the same, before a new daemon looks for them. */
    if (has_work(keeper) && keeper_files_restore_socket(&keeper->setup->files))
        keeper->revive_at = clock_steady() + REVIVE_SECONDS / 10;
}

static void greet_daemon(struct keeper *keeper)
{
    int fd = socket_accept(keeper->setup->files.listener, SOCK_NONBLOCK);
    if (fd < 0)
        return;
    channel_open(&keeper->daemon, fd);
    keeper->contacted = true;
    keeper->dismissed = false;
    keeper->execution.output.metrics_changed = keeper->execution.output.metrics != NULL;
    json_t *hello = message_create("hello");
    put_text(hello, "running",
             keeper->running ? keeper->execution.spec.token : keeper->unsaved.token);
    put(hello, "features", json_from_strings((char *[]){"any-stop-reason", "timeout", NULL}));
    send_to_daemon(keeper, hello);
    if (keeper->unsaved.token)
        send_to_daemon(keeper, report_of(&keeper->unsaved));
}

/* Stops this process as Ctrl-Z would, so that the shell notices. Returns once it is continued. */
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

/* The terminal and Slurm signal the job too, so only signals from elsewhere are passed on. */
static void forward_signal(struct keeper *keeper, const struct signalfd_siginfo *info)
{
    struct execution *execution = &keeper->execution;
    int signal = info->ssi_signo;
    bool job_has_it = info->ssi_code == SI_KERNEL && (signal != SIGHUP || getsid(0) != getpid());
    job_has_it |=
        slurm_is_sender(info->ssi_pid, info->ssi_uid) && !slurm_may_single_out(info->ssi_pid);
    if (!job_has_it && execution->leader)
        kill(execution->leader, signal);
    if ((signal == SIGTERM || signal == SIGHUP) && execution->leader && !execution->outcome.stopped)
        execution->outcome.stopped = STOP_INTERRUPT;
}

/* A job may work on after a warning. SIGINT asks it to stop, so it cannot then count as done. */
static void take_warning(struct keeper *keeper, const struct signalfd_siginfo *info)
{
    struct execution *execution = &keeper->execution;
    if (!execution->leader)
        return;
    if (keeper->setup->foreground && slurm_may_single_out(info->ssi_pid))
        kill(execution->leader, info->ssi_signo);
    if (info->ssi_signo == SIGINT && !execution->outcome.stopped)
        execution->outcome.stopped = STOP_INTERRUPT;
}

static void give_up(struct keeper *keeper, int signal)
{
    record_free(outcome_fields, &keeper->unsaved);
    finish(keeper, W_EXITCODE(0, signal));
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
        bool requested = infos[i].ssi_code == SI_QUEUE && infos[i].ssi_int == STOP_REQUEST;
        if (slurm_is_warning(signal, infos[i].ssi_pid, infos[i].ssi_uid))
            take_warning(keeper, &infos[i]);
        else if (keeper->running && foreground && !requested)
            forward_signal(keeper, &infos[i]);
        else if (keeper->running)
            execution_stop(&keeper->execution, STOP_INTERRUPT, NULL);
        else if (signal == SIGTSTP)
            suspend_waiting(keeper);
        else
            give_up(keeper, signal);
    }
}

static void report_metrics(struct keeper *keeper)
{
    struct output *output = &keeper->execution.output;
    double now = clock_steady();
    if (!output->metrics_changed)
        return;
    size_t rungs = metrics_rung_count(output->metrics);
    if (now < keeper->metrics_at && rungs == keeper->rungs_sent)
        return;
    keeper->metrics_at = now + METRICS_SECONDS;
    if (keeper->daemon.out.length > 0)
        return; /* Messages must not pile up for a daemon that has stopped reading. */
    json_t *message = message_create("metrics");
    put(message, "metrics", metrics_summary(output->metrics));
    int first_rung;
    put(message, "rungs", metrics_rungs(output->metrics, &first_rung));
    put_int(message, "first_rung", first_rung);
    send_to_daemon(keeper, message);
    keeper->rungs_sent = rungs;
    output->metrics_changed = false;
}

/* A report goes only at the moment of an advance, so that its time is that of the step. */
static void report_progress(struct keeper *keeper)
{
    const struct metrics *metrics = keeper->execution.output.metrics;
    if (!metrics || keeper->execution.spec.kind != LEASE_AUTO)
        return;
    struct output_progress before = keeper->progress;
    double now = clock_steady(), age = now - keeper->started;
    keeper->progress = metrics_progress(metrics);
    bool advanced = keeper->progress.steps > before.steps || keeper->progress.lines > before.lines;
    if (!advanced || now < keeper->progress_at || keeper->daemon.out.length > 0)
        return;
    keeper->progress_at = now + MIN(MAX(age / PROGRESS_REPORTS_PER_AGE, PROGRESS_SECONDS), 1);
    json_t *message = message_create("progress");
    put_real(message, "steps", keeper->progress.steps);
    put_int(message, "lines", keeper->progress.lines);
    put_real(message, "at", now);
    send_to_daemon(keeper, message);
}

static void report_quiet(struct keeper *keeper)
{
    if (clock_steady() < keeper->quiet_at)
        return;
    keeper->quiet_at = clock_steady() + MAX(keeper->execution.spec.quiet_period, QUIET_SECONDS);
    if (keeper->daemon.out.length > 0)
        return;
    json_t *message = message_create("quiet");
    put_real(message, "seconds", execution_quiet_seconds(&keeper->execution));
    send_to_daemon(keeper, message);
}

static void relay_growth_request(struct keeper *keeper)
{
    char bytes[256];
    if (read(keeper->grow_fifo, bytes, sizeof bytes) <= 0)
        return;
    if (keeper->daemon.out.length == 0)
        send_to_daemon(keeper, message_create("grow"));
    revive_daemon(keeper);
}

/* A signal that is ignored, as under nohup, stays ignored. Queued jobs start with none ignored. */
static int watch_signals(struct keeper *keeper)
{
    static const int watched[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                  SIGALRM, SIGTSTP, SIGPIPE, SIGXFSZ, SIGXCPU};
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
    const struct output *output = &keeper->execution.output;
    if (keeper->running)
        return MIN(
            MIN(execution_deadline(&keeper->execution), keeper->quiet_at),
            MIN(output_deadline(output), output->metrics_changed ? keeper->metrics_at : INFINITY));
    if (keeper->unsaved.token)
        return clock_steady() + JOURNAL_SECONDS;
    if (keeper->daemon.fd >= 0)
        return INFINITY;
    return keeper->setup->foreground ? keeper->revive_at : first_contact;
}

static void wait_for_events(struct keeper *keeper, double deadline)
{
    enum { SIGNALS, DAEMON, LISTENER, OUTPUT, GROW_FIFO, COUNT };
    /* One connection is read to its end before the next is accepted, so messages stay in order. */
    struct pollfd fds[COUNT] = {
        [SIGNALS] = {keeper->signals, POLLIN},
        [DAEMON] = {keeper->daemon.fd, POLLIN | (keeper->daemon.out.length ? POLLOUT : 0)},
        [LISTENER] = {keeper->daemon.fd < 0 ? keeper->setup->files.listener : -1, POLLIN},
        [OUTPUT] = {keeper->running ? keeper->execution.output.pipe : -1, POLLIN},
        [GROW_FIFO] = {keeper->grow_fifo, POLLIN},
    };
    if (poll(fds, COUNT, poll_timeout(deadline)) <= 0)
        return;
    if (fds[OUTPUT].revents)
        output_pump(&keeper->execution.output);
    if (fds[SIGNALS].revents)
        read_signals(keeper);
    if (fds[DAEMON].revents & POLLOUT)
        channel_flush(&keeper->daemon);
    if (fds[DAEMON].revents & ~POLLOUT)
        read_daemon(keeper);
    if (fds[LISTENER].revents)
        greet_daemon(keeper);
    if (fds[GROW_FIFO].revents)
        relay_growth_request(keeper);
}

static bool is_pending(int signal)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, signal);
}

/* Slurm signals both us and the job, and the job may exit 0 before we have read ours. */
static bool is_being_interrupted(void)
{
    slurm_await_signals();
    return is_pending(SIGTERM) || (slurm_job() && is_pending(SIGINT));
}

static void supervise_attempt(struct keeper *keeper)
{
    struct execution *execution = &keeper->execution;
    pid_t leader = execution->leader;
    bool ended = execution_advance(execution);
    if ((ended || execution->leader != leader) && !execution->outcome.stopped &&
        is_being_interrupted())
        execution->outcome.stopped = STOP_INTERRUPT;
    if (ended) {
        end_attempt(keeper);
        return;
    }
    if (execution->outcome.stopped && keeper->ledger)
        ledger_end_waits(keeper->ledger);
    output_advance(&execution->output);
    report_progress(keeper);
    report_metrics(keeper);
    report_quiet(keeper);
    if (execution->suspended && keeper->setup->foreground) {
        suspend();
        kill(execution->leader, SIGCONT);
    }
    execution->suspended = false;
}

int keeper_run(const struct keeper_setup *setup)
{
    struct keeper keeper = {.setup = setup, .grow_fifo = -1};
    double first_contact = clock_steady() + FIRST_CONTACT_SECONDS;
    channel_open(&keeper.daemon, -1);
    keeper.signals = watch_signals(&keeper);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    set_context(&keeper, setup->context, NULL);
    if (setup->spec)
        start_attempt(&keeper, *setup->spec);
    if (setup->foreground)
        keeper.revive_at = clock_steady() + REVIVE_SECONDS / 10;

    while (has_work(&keeper)) {
        if (keeper.running)
            supervise_attempt(&keeper);
        else if (keeper.unsaved.token)
            save_outcome(&keeper);
        else if (setup->foreground)
            revive_daemon(&keeper);
        else if (!keeper.contacted && clock_steady() >= first_contact)
            break;
        if (has_work(&keeper))
            wait_for_events(&keeper, next_deadline(&keeper, first_contact));
    }
    channel_close(&keeper.daemon);
    close_fd(&keeper.signals);
    ledger_close(keeper.ledger);
    record_free(launch_context_fields, &keeper.context);
    return keeper.status;
}

void keeper_request_stop(pid_t keeper)
{
    sigqueue(keeper, SIGTERM, (union sigval){.sival_int = STOP_REQUEST});
}

int keeper_mirror_status(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    /* A shell ends a loop at Ctrl-C only if the command died of it. We must dump no core. */
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    prctl(PR_SET_DUMPABLE, 0);
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}
