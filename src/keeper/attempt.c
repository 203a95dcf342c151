#include "keeper/attempt.h"

#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "keeper/memory.h"
#include "keeper/order.h"
#include "keeper/post.h"
#include "ledger/ledger.h"
#include "model/scope.h"

/* What a leader leaves behind, such as a `tee`, gets this long to finish by itself. */
#define LINGER_SECONDS 0.2
#define KILL_AGAIN_SECONDS 0.05
#define QUIET_CPU 0.01

static bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static int write_begun(const struct attempt *attempt, int journal)
{
    if (journal < 0)
        return 0;
    json_t *record = json_object();
    put_text(record, "token", get_text(attempt->order, "token"));
    if (attempt->leader) {
        put_int(record, "leader", attempt->leader);
        put_int(record, "birth", attempt->tree.since);
    }
    int result = journal_write(journal, record);
    json_decref(record);
    return result;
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

static int launch(struct attempt *attempt, const json_t *context, int journal, const sigset_t *mask,
                  struct error *err)
{
    const json_t *order = attempt->order;
    int output = -1, result = -1;
    attempt->launch_status = 125;
    if (get(order, "log") && (output = output_open(&attempt->output, order, err)) < 0)
        goto out;
    /* With no record of the start, a daemon could run the job a second time. */
    if (write_begun(attempt, journal) < 0) {
        fail_errno(err, "cannot record the job's start in the state folder");
        goto out;
    }
    if ((get(order, "folder") && make_folders(get_text(order, "folder"), err) < 0) ||
        (get(order, "ledger") && check_guard(err) < 0))
        goto out;
    pid_t leader = order_spawn(order, context, output, mask, err);
    attempt->launch_status = leader > 0 ? 0 : errno == ENOENT ? 127 : 126;
    attempt->leader = MAX(leader, 0);
    result = leader > 0 ? 0 : -1;
out:
    close_fd(&output);
    return result;
}

void attempt_start(struct attempt *attempt, json_t *order, const json_t *context, int journal,
                   const sigset_t *mask, const char *helper)
{
    double timeout = get_real(order, "timeout");
    *attempt = (struct attempt){
        .order = order,
        .timeout_at = timeout > 0 ? clock_steady() + timeout : INFINITY,
        .warn_at = INFINITY,
        .kill_at = INFINITY,
        .tree = {.keeper = getpid(), .helper = helper ? xstrdup(helper) : NULL},
        .output = {.pipe = -1, .log = -1},
    };
    /* A shell may have left us children, as with `berth run ... > >(tee log)`. */
    if (has_children() && tree_refresh(&attempt->tree))
        tree_spare_members(&attempt->tree);

    struct error err;
    struct process leader;
    if (launch(attempt, context, journal, mask, &err) < 0) {
        attempt->message = xstrdup(err.text);
    } else if (!get(order, "log") && process_read(attempt->leader, &leader) == 0) {
        /* In the user's terminal, no session of ours would lead to it if we were killed. */
        attempt->tree.since = leader.birth;
        write_begun(attempt, journal);
    }
}

static void start_grace(struct attempt *attempt)
{
    attempt->timeout_at = INFINITY;
    if (isinf(attempt->kill_at))
        attempt->kill_at = clock_steady() + get_real(attempt->order, "grace");
}

void attempt_stop(struct attempt *attempt, enum stop why)
{
    if (!attempt->leader || !isinf(attempt->kill_at))
        return;
    attempt->stopped = why;
    kill(attempt->leader, SIGTERM);
    kill(attempt->leader, SIGCONT);
    start_grace(attempt);
}

/* Returns whether any child remains. */
static bool reap(struct attempt *attempt)
{
    pid_t pid;
    int status;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
        if (pid != attempt->leader)
            continue;
        if (WIFSTOPPED(status)) {
            attempt->suspended = WSTOPSIG(status) != SIGSTOP;
            continue;
        }
        attempt->leader = 0;
        attempt->status = status;
        attempt->warn_at = clock_steady() + (attempt->stopped ? 0 : LINGER_SECONDS);
        start_grace(attempt);
    }
    return pid == 0;
}

bool attempt_advance(struct attempt *attempt)
{
    if (!reap(attempt))
        return true;
    double now = clock_steady();
    if (now >= attempt->timeout_at)
        attempt_stop(attempt, STOP_TIMEOUT);
    if (attempt->leader && now < attempt->kill_at)
        return false;
    if (tree_refresh(&attempt->tree) == 0 && !attempt->leader && attempt->tree.keeper_has_others)
        return true;
    if (now >= attempt->kill_at) {
        tree_signal(&attempt->tree, SIGKILL);
        attempt->kill_at = now + KILL_AGAIN_SECONDS;
        attempt->warn_at = INFINITY;
    } else if (now >= attempt->warn_at) {
        tree_signal(&attempt->tree, SIGTERM);
        attempt->warn_at = INFINITY;
    }
    return false;
}

double attempt_deadline(const struct attempt *attempt)
{
    return MIN(attempt->timeout_at, MIN(attempt->warn_at, attempt->kill_at));
}

double attempt_quiet_seconds(struct attempt *attempt)
{
    double now = clock_steady(), cpu = 0;
    tree_refresh(&attempt->tree);
    for (size_t i = 0; i < attempt->tree.count; i++)
        cpu += attempt->tree.members[i].cpu_seconds;
    /* A process that only wakes to poll is not working, so a sliver of CPU time does not count. */
    if (attempt->output.written || !attempt->active_at ||
        fabs(cpu - attempt->cpu_seconds) > 0.015 + QUIET_CPU * (now - attempt->active_at)) {
        attempt->active_at = now;
        attempt->cpu_seconds = cpu;
        attempt->output.written = false;
    }
    return now - attempt->active_at;
}

static void add_metrics(struct output *output, json_t *outcome)
{
    /* Bounded, since a process outside the tree may have been handed the pipe. */
    for (int pieces = 0; pieces < 64 && output_pump(output); pieces++)
        continue;
    metrics_finish(output->metrics);
    json_t *summary = metrics_summary(output->metrics);
    if (json_object_size(summary) > 0) {
        put(outcome, "metrics", json_incref(summary));
        put(outcome, "rungs", metrics_rungs(output->metrics));
        output_save_curves(output);
    }
    json_decref(summary);
}

static char *explain_stop(const struct attempt *attempt)
{
    switch (attempt->stopped) {
    case STOP_TIMEOUT:
        return xasprintf("ended at its time limit of %s; raise --timeout to give it longer",
                         format_duration(get_real(attempt->order, "timeout")).text);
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

json_t *attempt_finish(struct attempt *attempt, struct ledger *ledger)
{
    json_t *outcome = json_object();
    put_text(outcome, "token", get_text(attempt->order, "token"));
    put_real(outcome, "ended", clock_wall());
    if (attempt->launch_status)
        put_int(outcome, "launch_error", attempt->launch_status);
    else if (WIFSIGNALED(attempt->status))
        put_int(outcome, "signal", WTERMSIG(attempt->status));
    else
        put_int(outcome, "exit_code", WEXITSTATUS(attempt->status));
    if (attempt->stopped) {
        put_text(outcome, "stopped", stop_name(attempt->stopped));
        attempt->message = explain_stop(attempt);
    }
    if (attempt->output.metrics)
        add_metrics(&attempt->output, outcome);
    if (ledger && get(attempt->order, "ledger"))
        memory_add_outcome(attempt, ledger, outcome);
    if (attempt->message)
        output_note(&attempt->output, attempt->message);
    if (attempt->message || attempt->output.problem)
        put_text(outcome, "message", attempt->message ? attempt->message : attempt->output.problem);

    output_close(&attempt->output);
    tree_free(&attempt->tree);
    free(attempt->message);
    json_decref(attempt->order);
    *attempt = (struct attempt){0};
    return outcome;
}
