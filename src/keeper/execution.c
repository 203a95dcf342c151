#include "keeper/execution.h"

#include <fcntl.h>
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "keeper/files.h"
#include "keeper/memory.h"
#include "keeper/spawn.h"
#include "model/scope.h"

/* Processes that outlive the leader, such as a `tee`, get this long to finish by themselves. */
#define LINGER_SECONDS 0.2
#define KILL_AGAIN_SECONDS 0.05

/* We do not hear of the end of a process that is not our child, so an ending tree is polled. */
#define TERMINATE_AGAIN_SECONDS 0.1

/* Most children that were passed the signal have saved by then, and the others still can. */
#define LATE_IN_GRACE (2.0 / 3)

/* A process that only wakes to poll is idle. It may use one clock tick, and this part of a core. */
#define IDLE_CPU_SECONDS 0.015
#define IDLE_CPU_FRACTION 0.01

static bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static int record_start(const struct execution *execution, int journal)
{
    struct start_record record = {execution->spec.token, execution->leader, execution->tree.since};
    return journal_write(journal, start_record_fields, &record);
}

/* The loader only warns of a preload that is missing, and the job would run with no cap. */
static int check_guard(struct error *err)
{
    char *guard = installed_path(GUARD_LIBRARY);
    int result = 0;
    if (access(guard, R_OK) < 0)
        result = fail_errno(err, "reinstall berth, whose guard cannot be read at %s", guard);
    else if (strpbrk(guard, ": "))
        result = fail(err,
                      "LD_PRELOAD cannot name %s; install berth where the path has no space "
                      "or colon, or use --no-guard",
                      guard);
    free(guard);
    return result;
}

static int write_files(const json_t *files, struct error *err)
{
    const char *path;
    json_t *text;
    json_object_foreach ((json_t *)files, path, text) {
        int fd = create_file(path, O_TRUNC, err);
        if (fd < 0)
            return -1;
        int result = write_all(fd, text_of(text), json_string_length(text));
        close_fd(&fd);
        if (result < 0)
            return fail_errno(err, "cannot write %s", path);
    }
    return 0;
}

/* Writes what must be in the state folder before the job starts. */
static int prepare_files(const struct execution *execution, int journal, struct error *err)
{
    /* With no record of the start, a daemon could run the job a second time. */
    if (record_start(execution, journal) < 0)
        return fail_errno(err, "cannot record the job's start in the state folder");
    if (execution->spec.folder && make_folders(execution->spec.folder, err) < 0)
        return -1;
    return write_files(execution->spec.files, err);
}

static bool is_outage(int cause)
{
    return cause == ENOSPC || cause == EDQUOT || cause == EROFS || cause == EIO || cause == ESTALE;
}

static int launch(struct execution *execution, const struct launch_context *context, int journal,
                  const sigset_t *mask, struct error *err)
{
    const struct launch_spec *spec = &execution->spec;
    int output = -1, result = -1;
    execution->outcome.launch_error = 125;
    if (spec->log && (output = output_open(&execution->output, spec, err)) < 0)
        goto out;
    if (prepare_files(execution, journal, err) < 0) {
        execution->outcome.outage = spec->log && is_outage(errno);
        goto out;
    }
    if (spec->ledger && check_guard(err) < 0)
        goto out;
    pid_t leader = spawn_leader(spec, context, output, mask, err);
    execution->outcome.launch_error = leader > 0 ? 0 : errno == ENOENT ? 127 : 126;
    execution->leader = MAX(leader, 0);
    result = leader > 0 ? 0 : -1;
out:
    close_fd(&output);
    return result;
}

void execution_set_timeout(struct execution *execution, double seconds)
{
    if (!isinf(execution->kill_at))
        return;
    execution->spec.timeout = seconds;
    execution->timeout_at = seconds > 0 ? execution->started + seconds : INFINITY;
}

void execution_init(struct execution *execution, struct launch_spec spec, const char *helper)
{
    *execution = (struct execution){
        .spec = spec,
        .started = clock_steady(),
        .boot_time = clock_wall() - clock_uptime(),
        .terminate_at = INFINITY,
        .kill_at = INFINITY,
        .tree = {.keeper = getpid(), .helper = helper ? xstrdup(helper) : NULL},
        .output = {.pipe = -1, .log = -1},
    };
    execution_set_timeout(execution, spec.timeout);
    /* A shell may have left us children, as with `berth run ... > >(tee log)`. */
    if (has_children() && tree_refresh(&execution->tree))
        tree_spare_members(&execution->tree);
}

void execution_start(struct execution *execution, const struct launch_context *context, int journal,
                     const sigset_t *mask)
{
    struct error err;
    struct process leader;
    if (launch(execution, context, journal, mask, &err) < 0) {
        execution->outcome.message = xstrdup(err.text);
    } else if (!execution->spec.log && process_read(execution->leader, &leader) == 0) {
        /* The job is in the user's session, so if we were killed a daemon would need its pid. */
        execution->tree.since = leader.birth;
        record_start(execution, journal);
    }
}

void execution_refuse(struct execution *execution, const char *cause)
{
    execution->outcome.launch_error = 125;
    execution->outcome.message = xstrdup(cause);
}

static void start_grace(struct execution *execution)
{
    execution->timeout_at = INFINITY;
    if (!isinf(execution->kill_at))
        return;
    execution->kill_at = clock_steady() + execution->spec.grace;
    execution->termination.late_at = clock_steady() + LATE_IN_GRACE * execution->spec.grace;
}

static void terminate(struct execution *execution)
{
    termination_advance(&execution->termination, &execution->tree, execution->leader);
    execution->terminate_at = clock_steady() + TERMINATE_AGAIN_SECONDS;
}

/*
 * Call this before the tree gets `signal`. A process that ignores it, as Python's resource tracker
 * does, may yet end by itself. PyTorch's helpers only wait to notice that their parent has gone.
 */
static void note_leftover(struct execution *execution, int signal)
{
    if (execution->outcome.stopped || execution->leftover)
        return;
    for (size_t i = 0; i < execution->tree.count; i++) {
        const struct process *member = &execution->tree.members[i];
        if (process_ignores(member->pid, signal) || streq(member->name, "pt_data_worker") ||
            skip_prefix(member->name, "torch_shm_manag"))
            continue;
        /* A later process is more likely to be the work itself than a shell around it. */
        free(execution->leftover);
        execution->leftover = xstrdup(member->name);
    }
}

void execution_stop(struct execution *execution, enum stop why, const char *note)
{
    if (!execution->leader || !isinf(execution->kill_at))
        return;
    execution->outcome.stopped = why;
    if (note && !execution->outcome.message)
        execution->outcome.message = xstrdup(note);
    tree_refresh(&execution->tree);
    terminate(execution);
    start_grace(execution);
}

/* Returns whether any child remains. */
static bool reap(struct execution *execution)
{
    pid_t pid;
    int status;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
        if (pid != execution->leader)
            continue;
        if (WIFSTOPPED(status)) {
            execution->suspended = WSTOPSIG(status) != SIGSTOP;
            continue;
        }
        execution->leader = 0;
        execution->status = status;
        execution->terminate_at =
            clock_steady() + (execution->outcome.stopped ? 0 : LINGER_SECONDS);
        start_grace(execution);
    }
    return pid == 0;
}

bool execution_advance(struct execution *execution)
{
    if (!reap(execution))
        return true;
    double now = clock_steady();
    if (now >= execution->timeout_at)
        execution_stop(execution, STOP_TIMEOUT, NULL);
    if (execution->leader && now < MIN(execution->terminate_at, execution->kill_at))
        return false;
    if (tree_refresh(&execution->tree) == 0 && !execution->leader &&
        execution->tree.keeper_has_others)
        return true;
    if (now >= execution->kill_at) {
        note_leftover(execution, SIGKILL);
        tree_signal(&execution->tree, SIGKILL);
        execution->kill_at = now + KILL_AGAIN_SECONDS;
        execution->terminate_at = INFINITY;
    } else if (now >= execution->terminate_at) {
        note_leftover(execution, SIGTERM);
        terminate(execution);
    }
    return false;
}

double execution_deadline(const struct execution *execution)
{
    return MIN(execution->timeout_at, MIN(execution->terminate_at, execution->kill_at));
}

double execution_quiet_seconds(struct execution *execution)
{
    double now = clock_steady(), cpu = 0;
    tree_refresh(&execution->tree);
    for (size_t i = 0; i < execution->tree.count; i++)
        cpu += execution->tree.members[i].cpu_seconds;
    if (execution->output.written || !execution->active_at ||
        fabs(cpu - execution->cpu_seconds) >
            IDLE_CPU_SECONDS + IDLE_CPU_FRACTION * (now - execution->active_at)) {
        execution->active_at = now;
        execution->cpu_seconds = cpu;
        execution->output.written = false;
    }
    return now - execution->active_at;
}

static char *explain_stop(const struct execution *execution)
{
    switch (execution->outcome.stopped) {
    case STOP_TIMEOUT:
        return xasprintf("ended at its time limit of %s; raise %s to give it longer",
                         format_duration(execution->spec.timeout).text,
                         execution->spec.is_hook ? "--on-end-timeout" : "--timeout");
    case STOP_IDLE:
        return xstrdup(
            "ended after it showed no output, CPU or GPU activity for its --idle-timeout");
    case STOP_RESTART:
        return xstrdup("ended to make room on its GPU, and queued again (--gpu-mem auto)");
    case STOP_PRUNE:
        return xstrdup("stopped early, as it fell behind the other trials (--stop-early)");
    default:
        return NULL;
    }
}

/* The message of a job that failed is kept for the cause, so then only the log tells of this. */
static void report_leftover(struct execution *execution, struct outcome *outcome)
{
    char *text = xasprintf("the command exited while processes that it had started (%s) were "
                           "still running, so berth ended them; if they had work to finish, have "
                           "the command wait for them",
                           execution->leftover);
    if (execution->status == 0 && !outcome->message)
        outcome->message = xstrdup(text);
    else
        output_note(&execution->output, text);
    free(text);
}

struct outcome execution_finish(struct execution *execution, struct ledger *ledger)
{
    struct outcome outcome = execution->outcome;
    struct output *output = &execution->output;
    outcome.token = xstrdup(execution->spec.token ? execution->spec.token : "");
    outcome.ended = execution->boot_time + clock_uptime();
    if (WIFSIGNALED(execution->status))
        outcome.signal = present_int(WTERMSIG(execution->status));
    else if (!outcome.launch_error)
        outcome.exit_code = present_int(WEXITSTATUS(execution->status));
    if (outcome.stopped && !outcome.message)
        outcome.message = explain_stop(execution);
    if (output->metrics)
        output_finish(output, &outcome);
    if (ledger && execution->spec.ledger)
        memory_add_outcome(&outcome, ledger, &execution->spec, execution->status);
    if (execution->leftover)
        report_leftover(execution, &outcome);
    if (outcome.message && !outcome.outage)
        output_note(output, outcome.message);
    else if (!outcome.message && output->problem)
        outcome.message = xstrdup(output->problem);

    output_close(output);
    tree_free(&execution->tree);
    termination_free(&execution->termination);
    free(execution->leftover);
    record_free(launch_spec_fields, &execution->spec);
    *execution = (struct execution){0};
    return outcome;
}
