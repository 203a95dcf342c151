/* "submit": turns a request and its submitter's scope into a demand, checks it, and stores it. */
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/allocation.h"
#include "daemon/keepers.h"
#include "daemon/learning.h"
#include "daemon/monitor.h"
#include "daemon/server.h"
#include "model/devices.h"
#include "sweep/halving.h"

struct submission {
    const json_t *message;
    enum batch_kind kind;
    struct request request;
    struct scope scope;
    struct run *parent; /* whose lease it divides */
    gpuset gpus;        /* in scope */
    json_t *spec, *notices;
};

static void notice(struct submission *submission, const char *text)
{
    json_array_append_new(submission->notices, json_text(text));
}

static bool names_gpus(const struct request *request)
{
    return request->gpus > 0 || request->gpu_mem || request->gpu_mem_auto || request->devices ||
           request->peers;
}

/* Inside a job, `run` divides its lease, and `submit` has the scope of whoever submitted it. */
static void resolve_scope(struct daemon *daemon, struct submission *submission)
{
    struct scope *scope = &submission->scope;
    struct run *outer = run_find(daemon, scope->lease);
    if (outer && submission->kind != BATCH_RUN) {
        while (run_parent(daemon, outer))
            outer = run_parent(daemon, outer);
        scope_free(scope);
        scope_from_json(scope, get(batch_detail(daemon, outer->job->batch)->spec, "scope"));
    }
    submission->gpus = machine_scope(&daemon->machine, scope);
    if (outer && submission->kind == BATCH_RUN) {
        /* A list that strays outside the lease is led back into it, as the guard would. */
        gpuset leased = outer->active.lease.gpus;
        submission->parent = outer;
        if (submission->gpus & leased || !submission->gpus)
            submission->gpus &= leased;
        else
            submission->gpus = leased;
        if (outer->active.lease.host_mem)
            scope->host_mem = outer->active.lease.host_mem;
        put_text(submission->spec, "parent", outer->token);
    }
    put(submission->spec, "scope", scope_to_json(scope));
    put(submission->spec, "scope_gpus", machine_set_to_json(&daemon->machine, submission->gpus));
}

static const char *why_no_gpus(const struct daemon *daemon, const struct submission *submission)
{
    return daemon->machine.driver == DRIVER_ABSENT ? "no NVIDIA driver is installed"
           : !daemon->machine.present              ? "the NVIDIA driver shows no GPU"
           : submission->parent && !submission->parent->active.lease.gpus
               ? "the job that this runs inside has no GPU"
           : submission->scope.in_slurm && !submission->scope.visible_devices
               ? "this Slurm job was granted no GPU"
               : "CUDA_VISIBLE_DEVICES leaves no GPU";
}

static int resolve_devices(struct daemon *daemon, struct submission *submission, struct error *err)
{
    const struct machine *machine = &daemon->machine;
    gpuset named, outside = 0;
    if (devices_parse(machine->gpus, machine->present, submission->request.devices, &named, err) <
        0)
        return -1;
    /* A card of which only some slices are ours stands for those slices. */
    gpuset_each (g, named & ~submission->gpus) {
        bool sibling = false;
        gpuset_each (other, named & submission->gpus)
            sibling |= machine->gpus[other].index == machine->gpus[g].index;
        outside |= sibling ? 0 : gpuset_of(g);
    }
    put(submission->spec, "devices", machine_set_to_json(machine, named & submission->gpus));
    if (!outside)
        return 0;
    struct buffer ours = {0};
    devices_format(&ours, machine->gpus, submission->gpus);
    refuse(err, "--devices names GPU %s, but %s allows only %s; choose among those",
           gpu_label(&machine->gpus[gpuset_next(outside, 0)]).text,
           submission->parent ? "the job that this runs inside" : "CUDA_VISIBLE_DEVICES",
           buffer_text(&ours));
    buffer_free(&ours);
    return -1;
}

static int resolve_gpus(struct daemon *daemon, struct submission *submission, struct error *err)
{
    const struct request *request = &submission->request;
    int count = request->gpus == REQUEST_UNSET ? 1 : request->gpus;
    if (count > 0 && daemon->machine.driver == DRIVER_BROKEN)
        return refuse(err, "%s; or run on the CPU with --gpus 0",
                      daemon->machine.driver_problem.text);
    if (count > 0 && !submission->gpus) {
        const char *cause = why_no_gpus(daemon, submission);
        if (names_gpus(request))
            return refuse(err, "the job needs a GPU, but %s; run on the CPU with --gpus 0%s", cause,
                          daemon->machine.present ? "" : ", or try berth --simulate 4x24G");
        char *text = xasprintf("%s, so this runs on the CPU", cause);
        notice(submission, text);
        free(text);
        count = 0;
    }
    put_int(submission->spec, "gpus", count);
    return request->devices ? resolve_devices(daemon, submission, err) : 0;
}

/* Whether we are unable to give a job the submitter's niceness or soft limits. */
static bool is_narrower_than(const json_t *context)
{
    const json_t *limits = get(context, "limits");
    struct rlimit own;
    for (size_t r = 0; r < json_array_size(limits) / 2 && getrlimit(r, &own) == 0; r++)
        if ((rlim_t)json_integer_value(json_array_get(limits, 2 * r)) > own.rlim_max)
            return true;
    return get_int(context, "nice") < getpriority(PRIO_PROCESS, 0) && geteuid() != 0;
}

static int check_options(struct daemon *daemon, struct submission *submission, struct error *err)
{
    const struct request *request = &submission->request;
    bool queued = submission->kind != BATCH_RUN;
    if (!queued && request->gpu_mem_auto && !get_bool(submission->message, "restartable"))
        return refuse(err, "--gpu-mem auto may restart a job, so it is for queued jobs; use 'berth "
                           "submit --wait', or give a size");
    if (queued && submission->scope.namespaces != own_namespaces())
        return refuse(err, "the daemon runs outside this container or namespace, so a queued job "
                           "would too; use 'berth run', or set BERTH_HOME for a daemon in here");
    if (request->stop_early) {
        char *metric = halving_parse(request->stop_early, &(bool){0}, err);
        if (!metric)
            return -1;
        free(metric);
        if (submission->kind != BATCH_SWEEP && submission->kind != BATCH_LINES)
            return refuse(err,
                          "--stop-early compares the jobs of a batch; use it with 'berth sweep'");
    }
    for (size_t i = 0; i < request->after_count; i++) {
        struct job_id id;
        if (!batch_find(daemon, job_id_format(request->after[i]).text, &id, err))
            return refuse(err, "--after: %s", err->text);
    }
    if (queued && is_narrower_than(get(submission->message, "context")))
        notice(submission,
               "the daemon was started with a higher niceness or lower hard limits than "
               "yours, and its jobs keep those; 'berth daemon stop' lets the next command "
               "start a new one");
    if (request->gpu_mem_auto)
        notice(submission, "with --gpu-mem auto, a job may be restarted to make room");
    return 0;
}

/* Says how many of the batch's jobs an idle machine would run at once. */
static void add_parallelism(json_t *reply, const struct batch *batch,
                            const struct machine_view *view)
{
    enum { MOST = 4096 };
    int64_t limit = MIN(batch->record.size, MOST);
    if (batch->request.max_parallel)
        limit = MIN(limit, batch->request.max_parallel);
    struct capacity capacity = sched_capacity(view, &batch->demand, limit);
    enum wait wait = capacity.limited_by;
    put_int(reply, "at_once", capacity.jobs);
    put_text(reply, "limited_by",
             wait == WAIT_CORES      ? "cores"
             : wait == WAIT_HOST_MEM ? "host memory"
             : wait == WAIT_NONE     ? (limit == batch->record.size ? NULL : "--max-parallel")
             : batch->demand.kind == LEASE_WHOLE ? "GPUs"
             : batch->demand.kind == LEASE_AUTO  ? "GPUs, until their sizes are learned"
                                                 : "GPU memory");
}

static int attach_keeper(struct daemon *daemon, struct client *client,
                         struct submission *submission, struct error *err)
{
    const char *name = get_text(submission->message, "keeper");
    if (!*name || name[strspn(name, "0123456789abcdef")])
        return refuse(err, "a run needs the name of its keeper");
    struct process process = {0};
    process_read(socket_peer_pid(client->peer.channel.fd), &process);
    struct keeper_link keeper = {.daemon = daemon, .pid = process.pid, .birth = process.birth};
    copy_text(keeper.name, sizeof keeper.name, name);
    put(submission->spec, "keeper", keeper_identity(&keeper));
    put_int(submission->spec, "holder", get_int(submission->message, "holder"));
    return 0;
}

static void store_batch(struct daemon *daemon, struct submission *submission, struct batch *batch,
                        json_t *skipped)
{
    json_t *trials = json_object();
    put(trials, "description", json_incref(get(submission->message, "trials")));
    put(trials, "skipped", json_incref(skipped));
    json_t *context = get(submission->message, "context");
    json_t *const parts[PART_COUNT] = {submission->spec, trials, context ? context : json_null()};
    store_add_batch(daemon->store, &batch->record, get_int(submission->message, "nonce"), parts);
    json_decref(trials);
    batch_add(daemon, batch);
    if (batch->demand.gpus > 0 && !batch->request.hold && !batch->parent)
        batch->sample_needed = monitor_want(daemon);
    if (batch->kind == BATCH_RUN)
        keeper_await(keeper_contact(daemon, get(submission->spec, "keeper")), batch);
}

static int admit(struct daemon *daemon, struct submission *submission, json_t *reply,
                 struct error *err)
{
    const json_t *message = submission->message;
    struct batch *batch = xcalloc(1, sizeof *batch);
    struct trials *trials = NULL;
    struct machine_view view;
    int result = -1;
    world_build(daemon, submission->parent, &view);
    if (batch_read_spec(daemon, batch, submission->spec, err) < 0 ||
        sched_check(&view, &batch->demand, err) < 0 ||
        !(trials = trials_create(get(message, "trials"), err)))
        goto out;

    if (get_bool(message, "skip_done"))
        put(reply, "skipped",
            learning_finished_trials(daemon, trials, get_text(message, "origin")));
    batch->record = (struct batch_record){
        .lone = batch->kind == BATCH_SUBMIT || batch->kind == BATCH_RUN,
        .size = trials_count(trials) - json_array_size(get(reply, "skipped")),
        .rest = batch->request.hold ? JOB_HELD : JOB_QUEUED,
        .ready = batch->request.after_count == 0,
        .submitted = clock_wall(),
    };
    if (batch->record.lone && batch->record.size != 1) {
        refuse(err, "a single job takes a single command");
        goto out;
    }
    put_int(reply, "size", batch->record.size);
    put_text(reply, "lease", lease_kind_name(batch->demand.kind));
    if (get_bool(message, "dry_run")) {
        add_parallelism(reply, batch, &view);
    } else if (batch->record.size > 0) {
        store_batch(daemon, submission, batch, get(reply, "skipped"));
        put_text(reply, "id", job_id_format((struct job_id){batch->record.id}).text);
        batch = NULL;
    }
    result = 0;
out:
    world_free(&view);
    trials_destroy(trials);
    batch_destroy(batch);
    return result;
}

/* A client that lost its connection asks again, not knowing whether the first was stored. */
static bool answer_repeat(struct daemon *daemon, const json_t *message, json_t *reply)
{
    int64_t id =
        get_bool(message, "again") ? store_find_nonce(daemon->store, get_int(message, "nonce")) : 0;
    struct batch *batch = id ? batch_open(daemon, id) : NULL;
    if (!batch)
        return false;
    put_text(reply, "id", job_id_format((struct job_id){id}).text);
    put_int(reply, "size", batch->record.size);
    put_text(reply, "lease", lease_kind_name(batch->demand.kind));
    return true;
}

/* Whether to look at the machine before answering. A refusal is never made on old news. */
static bool must_look(const struct daemon *daemon, const struct submission *submission,
                      bool refused)
{
    if (submission->request.gpus == 0)
        return false;
    return refused || daemon->machine.driver == DRIVER_UNASKED ||
           get_bool(submission->message, "dry_run") ||
           (daemon->machine.driver == DRIVER_ABSENT &&
            clock_steady() > daemon->monitor->answered_at + 60);
}

int handle_submit(struct daemon *daemon, struct client *client, const json_t *request,
                  json_t *reply, struct error *err)
{
    if (answer_repeat(daemon, request, reply))
        return 0;
    if (allocation_admit(daemon, err) < 0)
        return -1;
    struct submission submission = {
        .message = request,
        .kind = batch_kind_named(get_text(request, "kind")),
        .spec = json_object(),
        .notices = json_array(),
    };
    int result = -1;
    put(reply, "notices", submission.notices);
    put_text(submission.spec, "kind", batch_kind_name(submission.kind));
    put(submission.spec, "options", json_incref(get(request, "options")));
    put_text(submission.spec, "origin", get_text(request, "origin"));
    scope_from_json(&submission.scope, get(request, "scope"));
    if (request_parse(&submission.request, get(request, "options"), err) < 0 ||
        check_options(daemon, &submission, err) < 0)
        goto out;
    if (must_look(daemon, &submission, false) && !client_has_sample(daemon, client)) {
        result = ANSWER_LATER;
        goto out;
    }
    resolve_scope(daemon, &submission);
    if (resolve_gpus(daemon, &submission, err) == 0 &&
        (submission.kind != BATCH_RUN || get_bool(request, "dry_run") ||
         attach_keeper(daemon, client, &submission, err) == 0))
        result = admit(daemon, &submission, reply, err);
    if (result < 0 && must_look(daemon, &submission, true) && !client_has_sample(daemon, client))
        result = ANSWER_LATER;
out:
    request_free(&submission.request);
    scope_free(&submission.scope);
    json_decref(submission.spec);
    return result;
}
