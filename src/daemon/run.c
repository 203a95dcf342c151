#include "daemon/run.h"

#include <signal.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/growth.h"
#include "daemon/keepers.h"
#include "daemon/learning.h"
#include "daemon/monitor.h"
#include "daemon/neighbours.h"
#include "daemon/pruning.h"
#include "daemon/queue.h"
#include "ledger/ledger.h"
#include "sched/elastic.h"

#define IDLE_FLAG_SECONDS (30 * 60.0)

static struct run *run_create(struct daemon *daemon, struct job *job, double started)
{
    struct run *run = xcalloc(1, sizeof *run);
    run->daemon = daemon;
    run->job = job;
    job->run = run;
    snprintf(run->token, sizeof run->token, "%s:%s:%zu", store_tag(daemon->store),
             job_id_format(job->record.id).text, json_array_size(job->record.attempts));
    /* By their starts, which those that are adopted need not come in. */
    struct link *after = daemon->runs.last;
    while (after && list_item(after, struct run, link)->active.started > started)
        after = after->previous;
    list_insert(&daemon->runs, after, &run->link);
    return run;
}

/* Frees the lease, after the job has been given its next state. */
static void run_destroy(struct daemon *daemon, struct run *run, bool keeper_leaving)
{
    struct keeper_link *keeper = run->keeper;
    list_remove(&daemon->runs, &run->link);
    ev_timer_stop(daemon->loop, &run->vigil);
    tree_free(&run->tree);
    claims_hold(&run->claims, NULL);
    run->job->run = NULL;
    job_close(run->job);
    free(run);
    keeper_disengage(keeper, keeper_leaving);
}

/* "live" holds what the next daemon needs to take the run up, and goes when it ends. */
static void describe_start(json_t *attempt, const struct run *run, const cpu_set_t *cpus)
{
    const struct machine *machine = &run->daemon->machine;
    const struct lease *lease = &run->active.lease;
    json_t *indices = json_array(), *live = json_object();
    gpuset_each (g, lease->gpus)
        json_array_append_new(indices, json_integer(machine->gpus[g].index));
    put_real(attempt, "started", clock_wall());
    put(attempt, "gpus", indices);
    put(attempt, "gpu_uuids", machine_set_to_json(machine, lease->gpus));
    put(attempt, "cpus", json_cpuset(cpus));
    if (lease->bytes)
        put_int(attempt, "gpu_mem", lease->bytes);
    put(live, "keeper", keeper_identity(run->keeper));
    put(live, "cores", json_cpuset(&lease->cores));
    put_real(live, "since", run->active.started);
    put_int(live, "port", run->port);
    put(attempt, "live", live);
}

static void fail_launch(struct daemon *daemon, struct run *run, const struct error *err)
{
    json_t *outcome = json_object();
    put_int(outcome, "launch_error", 125);
    put_text(outcome, "message", err->text);
    put_bool(outcome, "leaving", true);
    keeper_release(run->job->batch, err->text);
    run_end(daemon, run, outcome);
    json_decref(outcome);
}

void run_begin(struct job *job, struct keeper_link *keeper, const struct machine_view *view,
               const struct lease *lease, struct held_claims claims)
{
    struct daemon *daemon = keeper->daemon;
    struct batch *batch = job->batch;
    struct error err;
    json_t *attempt = json_object();
    if (!job->record.attempts)
        job->record.attempts = json_array();
    json_array_append_new(job->record.attempts, attempt);

    double now = clock_steady();
    struct run *run = run_create(daemon, job, now);
    run->active = sched_admit(&job->candidate, lease, now);
    run->claims = claims;
    run->port = choose_port(daemon);
    cpu_set_t cpus = batch->request.no_bind
                         ? batch->demand.allowed_cpus
                         : sched_bind(view, &batch->demand, lease, gpuset_count(batch->scope_gpus));
    keeper_engage(keeper, run);
    describe_start(attempt, run, &cpus);
    job_change(daemon, job, JOB_RUNNING, REASON_NONE);

    json_t *order = order_create(daemon, run, view, &cpus, &err);
    if (order)
        peer_send(&keeper->peer, order);
    else
        fail_launch(daemon, run, &err);
}

json_t *run_claim_names(const struct run *run, const struct lease *lease)
{
    if (run->job->batch->parent)
        return json_array();
    return neighbours_names(run->daemon, lease, run->active.submit_order, run_root(run));
}

static void send_stop(struct run *run)
{
    json_t *message = message_create("stop");
    put_text(message, "why", stop_name(run->stop));
    peer_send(&run->keeper->peer, message);
    run->active.ending = true;
    /* After Ctrl-Z, `berth run` would never read it. */
    if (run->keeper->pid > 0)
        process_signal(&(struct process){.pid = run->keeper->pid, .birth = run->keeper->birth},
                       SIGCONT);
}

void run_adopt(struct daemon *daemon, struct job *job)
{
    struct batch *batch = job->batch;
    const json_t *attempt = job_last_attempt(&job->record), *live = get(attempt, "live");
    struct run *run = run_create(daemon, job, get_real(live, "since"));
    run->port = get_int(live, "port");
    run->stop = stop_named(get_text(live, "stop"));
    run->active = (struct active_lease){
        .lease = {.kind = batch->demand.kind,
                  .gpus = machine_set_from_json(&daemon->machine, get(attempt, "gpu_uuids")),
                  .bytes = get_int(attempt, "gpu_mem"),
                  .cores = cpuset_parse(get_text(live, "cores")),
                  .host_mem = batch->demand.host_mem},
        .submit_order = job_id_key(job->record.id),
        .demand_group = lane_key(daemon, batch),
        .started = get_real(live, "since"),
        .allowed = batch->demand.allowed_gpus,
        .alone = batch->demand.kind == LEASE_AUTO && job->record.restarts >= RESTARTS_BEFORE_ALONE,
        .min_gpu_mem = job->record.floor,
        /* Its course so far is unknown, so its peak may have lasted until now. */
        .spike = {.has_data = true, .high_until = clock_steady() - get_real(live, "since")},
    };

    struct keeper_link *keeper = keeper_contact(daemon, get(live, "keeper"));
    keeper->adopted = keeper->inherited = true;
    keeper_engage(keeper, run);
    if (batch->kind == BATCH_RUN)
        keeper_await(keeper, batch);
    if (run->active.lease.gpus && !batch->request.no_guard) {
        char *path = post_path(&daemon->home, keeper->name, POST_LEDGER);
        run->ledger = keeper->ledger = ledger_open(path);
        free(path);
    }
    if (batch->demand.kind == LEASE_AUTO)
        learning_join(daemon, batch);
    json_t *names = run_claim_names(run, &run->active.lease);
    if (batch->demand.kind != LEASE_AUTO && keeper->this_boot)
        claims_hold(&run->claims, names);
    json_decref(names);
    if (run->stop)
        send_stop(run);
    if (!peer_is_open(&keeper->peer))
        run_lose_keeper(daemon, run);
}

void run_stop(struct daemon *daemon, struct run *run, enum stop why)
{
    if (run->stop && why != STOP_CANCEL)
        return;
    run->stop = why;
    put_text(get(job_last_attempt(&run->job->record), "live"), "stop", stop_name(why));
    store_write_job(daemon->store, &run->job->record);
    send_stop(run);
}

struct verdict {
    enum job_state state;
    enum job_reason reason;
    bool restart;
};

/* An auto job that its card was too small for may fit another. */
static bool larger_card_exists(const struct run *run, uint64_t need)
{
    const struct machine *machine = &run->daemon->machine;
    uint64_t own = machine->states[gpuset_next(run->active.lease.gpus, 0)].capacity;
    gpuset_each (g, run->job->batch->demand.allowed_gpus)
        if (!machine_problem(machine, g) && machine->states[g].capacity >= MAX(need, own + GIB))
            return true;
    return false;
}

static struct verdict judge(const struct run *run, const json_t *outcome)
{
    enum stop stopped = stop_named(get_text(outcome, "stopped"));
    if (run->stop == STOP_CANCEL && (stopped || !outcome))
        return (struct verdict){JOB_CANCELLED};
    if (!outcome)
        return (struct verdict){JOB_FAILED, REASON_LOST};
    if (get(outcome, "launch_error"))
        return (struct verdict){JOB_FAILED, REASON_LAUNCH};
    switch (stopped) {
    case STOP_CANCEL:
        return (struct verdict){JOB_CANCELLED};
    case STOP_PRUNE:
        return (struct verdict){JOB_PRUNED};
    case STOP_RESTART:
        return (struct verdict){JOB_QUEUED, .restart = true};
    case STOP_TIMEOUT:
    case STOP_IDLE:
        return (struct verdict){JOB_FAILED, REASON_TIMEOUT};
    case STOP_INTERRUPT:
    case STOP_OTHER:
        return (struct verdict){JOB_FAILED, REASON_INTERRUPTED};
    case STOP_NONE:
        break;
    }
    if (!get(outcome, "signal") && get_int(outcome, "exit_code") == 0)
        return (struct verdict){JOB_DONE};
    if (get_bool(outcome, "misled") && run->stop != STOP_CANCEL && !run_was_misled(run))
        return (struct verdict){JOB_QUEUED, .restart = true};
    if (!get(outcome, "refused_need"))
        return (struct verdict){JOB_FAILED, get(outcome, "signal") ? REASON_SIGNAL : REASON_EXIT};
    if (run->active.lease.kind == LEASE_AUTO && run->stop != STOP_CANCEL &&
        larger_card_exists(run, get_int(outcome, "refused_need")))
        return (struct verdict){JOB_QUEUED, .restart = true};
    return (struct verdict){JOB_FAILED, REASON_GPU_MEMORY};
}

static void describe_end(json_t *attempt, const struct run *run, const json_t *outcome,
                         const struct verdict *verdict)
{
    static const char *const kept[] = {"ended",        "exit_code", "signal",        "message",
                                       "metrics",      "refusals",  "card_refusals", "escaped",
                                       "gpu_mem_peak", "misled"};
    json_object_del(attempt, "live");
    put_real(attempt, "ended", clock_wall());
    for (size_t i = 0; i < LENGTH(kept); i++)
        if (get(outcome, kept[i]))
            put(attempt, kept[i], json_incref(get(outcome, kept[i])));
    if (!outcome)
        put_text(attempt, "message",
                 "its keeper was killed, or the machine went down, before it "
                 "could record an outcome");
    if (run->active.lease.kind == LEASE_AUTO)
        put_int(attempt, "gpu_mem", run->active.lease.bytes);
    if (run->load_samples)
        put_int(attempt, "utilization", run->needs.load);
    put_text(attempt, "outcome",
             verdict->restart  ? "restarted"
             : verdict->reason ? job_reason_name(verdict->reason)
                               : job_state_name(verdict->state));
}

void run_end(struct daemon *daemon, struct run *run, const json_t *outcome)
{
    struct job *job = run->job;
    struct job_record *record = &job->record;
    struct verdict verdict = judge(run, outcome);
    bool leaving = !outcome || get_bool(outcome, "leaving");
    describe_end(job_last_attempt(record), run, outcome, &verdict);
    run->active.ending = true;
    growth_conclude(run);
    pruning_report(daemon, run, get(outcome, "rungs"));
    learning_conclude(daemon, run, verdict.state, get_int(outcome, "gpu_mem_peak"));
    if (!run->ledger || ledger_was_charged(run->ledger))
        monitor_await_memory(daemon, run->active.lease.gpus);

    if (verdict.restart) {
        uint64_t card = daemon->machine.states[gpuset_next(run->active.lease.gpus, 0)].capacity;
        record->restarts++;
        if (get(outcome, "refused_need"))
            record->floor = MAX((uint64_t)get_int(outcome, "refused_need"), card + 1);
    } else if (verdict.state == JOB_FAILED && record->retries < job->batch->request.retries &&
               run->stop != STOP_CANCEL && !(job->batch->kind == BATCH_RUN && leaving)) {
        record->retries++;
        verdict = (struct verdict){JOB_QUEUED};
    }
    job_change(daemon, job, verdict.state, verdict.reason);
    pruning_check_first_trials(daemon, job);
    run_destroy(daemon, run, leaving);
}

void run_undo(struct daemon *daemon, struct run *run)
{
    struct job *job = run->job;
    if (!run->keeper->inherited && !run->keeper->foreground)
        keepers_note_trouble(daemon, "a keeper ended before it could start its job");
    json_array_remove(job->record.attempts, json_array_size(job->record.attempts) - 1);
    job_change(daemon, job, run->stop == STOP_CANCEL ? JOB_CANCELLED : JOB_QUEUED, REASON_NONE);
    run_destroy(daemon, run, false);
}

double idle_flag_seconds(const struct batch *batch)
{
    double limit = batch->request.idle_timeout;
    return limit > 0 ? MIN(limit / 2, IDLE_FLAG_SECONDS) : IDLE_FLAG_SECONDS;
}

double run_idle_seconds(const struct run *run)
{
    if (!run->quiet_since || run->active.wanted)
        return 0;
    double seconds = clock_steady() - MAX(run->quiet_since, run->gpu_active_at);
    return seconds >= idle_flag_seconds(run->job->batch) ? seconds : 0;
}

void run_note_quiet(struct daemon *daemon, struct run *run, double seconds)
{
    double limit = run->job->batch->request.idle_timeout;
    run->quiet_since = seconds > 0 ? clock_steady() - seconds : 0;
    if (run->active.lease.gpus)
        monitor_want(daemon);
    if (limit > 0 && run_idle_seconds(run) >= limit)
        run_stop(daemon, run, STOP_IDLE);
}

bool run_was_misled(const struct run *run)
{
    const json_t *attempts = run->job->record.attempts;
    for (size_t i = 0; i < json_array_size(attempts); i++)
        if (get_bool(json_array_get(attempts, i), "misled"))
            return true;
    return false;
}

pid_t run_root(const struct run *run)
{
    return run->job->batch->holder ? run->job->batch->holder : run->keeper->pid;
}

struct run *run_find(struct daemon *daemon, const char *token)
{
    list_each (run, &daemon->runs, struct run, link)
        if (token && streq(run->token, token))
            return run;
    return NULL;
}

struct run *run_parent(struct daemon *daemon, const struct run *run)
{
    return run->job->batch->parent ? run_find(daemon, run->job->batch->parent) : NULL;
}
