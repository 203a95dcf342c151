/* The "submit" request. It resolves the submitter's options and scope, and stores a batch. */
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/attempts/foreground.h"
#include "daemon/attempts/machine_view.h"
#include "daemon/dispatch/finished.h"
#include "daemon/jobs/queue.h"
#include "daemon/jobs/values.h"
#include "daemon/requests/after_each.h"
#include "daemon/requests/continuation.h"
#include "daemon/requests/gpu_options.h"
#include "daemon/requests/metric_options.h"
#include "daemon/requests/search_options.h"
#include "model/launch.h"
#include "model/limits.h"
#include "store/history.h"

/* A dry run counts no more jobs than this, because each one takes a decision of the scheduler. */
enum { MAX_COUNTED = 4096 };

/* A driver that was absent is looked for again after this long. */
#define DRIVER_RECHECK_SECONDS 60

struct submission {
    struct server *server;
    const struct machine *machine;
    const json_t *message;
    struct request request;
    struct batch_spec spec;
    gpuset gpus; /* The GPUs in its scope. */
    json_t *reply;
    struct batch *batch; /* NULL again once it has been added. */
    struct trials *trials;

    /* These may take several slices. */
    size_t dependencies_checked;
    uint64_t removals;                /* That count of struct jobs, when they were checked. */
    struct finished_search *finished; /* For --skip-done. */
    struct space *space;              /* This and the next are for --learn-from. */
    struct lesson *lesson;
};

/* Returns the attempt whose lease it divides, or NULL. */
static struct attempt *parent_of(const struct submission *submission)
{
    return attempt_of_token(submission->server->attempts, submission->spec.parent);
}

static void notice(struct submission *submission, const char *text)
{
    reply_notice(submission->reply, xstrdup(text));
}

/*
 * Inside a job, `run` divides that job's lease, as does a job that a leased Dask worker submits for
 * a head. `submit` gets the scope of that job's submitter.
 */
static void resolve_scope(struct submission *submission)
{
    struct batch_spec *spec = &submission->spec;
    struct attempt *outer = attempt_of_token(submission->server->attempts, spec->scope.lease);
    bool divides = spec->kind == BATCH_RUN || spec->head.job;
    if (outer && !divides) {
        while (attempt_parent(outer))
            outer = attempt_parent(outer);
        json_t *scope = scope_to_json(&batch_spec(outer->job->batch)->scope);
        scope_free(&spec->scope);
        scope_from_json(&spec->scope, scope, NULL);
        json_decref(scope);
    }
    submission->gpus = machine_scope(submission->machine, &spec->scope);
    if (outer && divides) {
        /* A list of GPUs that are all outside the lease stands for the lease, as in the guard. */
        gpuset leased = outer->active.lease.gpus;
        if (submission->gpus & leased || !submission->gpus)
            submission->gpus &= leased;
        else
            submission->gpus = leased;
        if (outer->active.lease.host_mem)
            spec->scope.host_mem = outer->active.lease.host_mem;
        spec->parent = xstrdup(outer->token);
    }
    spec->scope_gpus = machine_set_to_json(submission->machine, submission->gpus);
}

static int resolve_gpus(struct submission *submission, struct error *err)
{
    struct batch_spec *spec = &submission->spec;
    struct gpu_scope scope = {submission->machine, spec, parent_of(submission), submission->gpus,
                              get_bool(submission->message, "cpu_only")};
    spec->gpus = resolve_gpu_count(&scope, &submission->request, submission->reply, err);
    return spec->gpus < 0 ? -1 : resolve_devices(&scope, &submission->request, &spec->devices, err);
}

/* Whether the daemon is unable to give a job its submitter's niceness or soft limits. */
static bool exceeds_our_limits(const struct launch_context *context)
{
    struct rlimit own;
    for (size_t r = 0; r < json_array_size(context->limits) / 2 && getrlimit(r, &own) == 0; r++)
        if ((rlim_t)json_integer_value(json_array_get(context->limits, 2 * r)) > own.rlim_max)
            return true;
    return context->nice < getpriority(PRIO_PROCESS, 0) && geteuid() != 0;
}

static int check_context(struct submission *submission, struct error *err)
{
    const json_t *json = get(submission->message, "context");
    struct launch_context context = {0};
    if (json && record_decode(launch_context_fields, json, &context, err) < 0)
        return -1;
    if (exceeds_our_limits(&context))
        notice(submission,
               "the daemon was started with a higher niceness or lower hard limits than "
               "yours, and its jobs keep those; 'berth daemon stop' lets the next command "
               "start a new one");
    record_free(launch_context_fields, &context);
    return 0;
}

static int check_options(struct submission *submission, struct error *err)
{
    const struct request *request = &submission->request;
    bool queued = submission->spec.kind != BATCH_RUN;
    if (!queued && !get_bool(submission->message, "restartable") &&
        check_foreground(request, err) < 0)
        return -1;
    if (queued && submission->spec.scope.namespaces != own_namespaces())
        return refuse(err, "the daemon runs outside this container or namespace, so a queued job "
                           "would too; use 'berth run', or set BERTH_HOME for a daemon in here");
    if (queued && !submission->spec.cluster.address && check_context(submission, err) < 0)
        return -1;
    if (request->gpu_mem_auto)
        notice(submission, AUTO_NOTICE);
    return 0;
}

/* Removes the pauses, the foreign processes and the other daemons' jobs from a view. */
static void vacate(struct machine_view *view)
{
    for (struct gpu_view *gpu = view->states; gpu < view->states + MAX_GPUS; gpu++)
        if (gpu->status != GPU_OUT_OF_SERVICE)
            *gpu = (struct gpu_view){.status = GPU_OPEN,
                                     .exclusive = gpu->exclusive,
                                     .mps_server = gpu->mps_server,
                                     .capacity = gpu->capacity,
                                     .utilization = gpu->utilization};
}

/* Says how many of `size` such jobs would run at once if berth were running no other. */
static void add_capacity(json_t *reply, const struct batch *batch, int64_t size,
                         const struct machine_view *view)
{
    int64_t limit = MIN(size, MAX_COUNTED);
    if (batch->base.request.max_parallel)
        limit = MIN(limit, batch->base.request.max_parallel);
    struct capacity capacity = sched_capacity(view, &batch->base.demand, limit);
    enum wait wait = capacity.limited_by;
    put_int(reply, "at_once", capacity.jobs);
    put_text(reply, "limited_by",
             wait == WAIT_CORES                       ? "cores"
             : wait == WAIT_HOST_MEM                  ? "host memory"
             : wait == WAIT_NONE                      ? (limit == size ? NULL : "--max-parallel")
             : batch->base.demand.kind == LEASE_WHOLE ? "GPUs"
             : batch->base.demand.kind == LEASE_AUTO  ? "GPUs, until their sizes are learned"
                                                      : "GPU memory");
}

static bool compete(const struct demand *a, const struct demand *b)
{
    return (a->gpus && b->gpus) || (a->cores && b->cores) || (a->host_mem && b->host_mem);
}

/* Whether such a job would surely start at once. It might too if others wait, but we cannot say. */
static bool has_room(const struct submission *submission, const struct batch *batch,
                     const struct machine_view *view)
{
    const struct jobs *jobs = batch->owner;
    const struct attempt *parent = parent_of(submission);
    list_each (group, &jobs->groups, struct demand_group, link)
        if (batch_is_inside(group_head(group)->batch, parent) &&
            compete(&group_head(group)->demand, &batch->base.demand))
            return false;
    struct candidate candidate = {.demand = &batch->base.demand}, *candidates[] = {&candidate};
    return (!jobs->paused || parent) &&
           sched_place(view, candidates, 1, clock_steady(), &(struct lease){0});
}

/* The client of a `berth run` is its keeper. */
static int identify_keeper(struct submission *submission, const struct client *client,
                           struct error *err)
{
    const char *name = get_text(submission->message, "keeper");
    if (!*name || name[strspn(name, "0123456789abcdef")])
        return refuse(err, "a run needs the name of its keeper");
    struct process process = {0};
    process_read(socket_peer_pid(client->peer.channel.fd), &process);
    submission->spec.keeper = keeper_identify(name, process.pid, process.birth);
    submission->spec.holder = get_int(submission->message, "holder");
    return 0;
}

static void store_batch(struct submission *submission, struct batch *batch, int64_t size,
                        json_t *skipped)
{
    json_t *spec = record_encode(batch_spec_fields, &submission->spec, NULL);
    json_t *trials = json_object(), *context = get(submission->message, "context");
    put(trials, "description", json_incref(get(submission->message, "trials")));
    put(trials, "skipped", json_incref(skipped));
    batch_add(batch, size, get_int(submission->message, "nonce"),
              (json_t *[PART_COUNT]){spec, trials, context ? context : json_null()});
    json_decref(spec);
    json_decref(trials);
    if (batch->base.request.on_end)
        store_add_hook(batch->owner->store, batch->record.id, hook_context_of(submission->message),
                       true);
    if (batch->base.demand.gpus > 0 && !batch->base.request.hold && !batch->parent &&
        !batch->cluster)
        batch_await_sample(batch, monitor_want(submission->server->monitor, false));
    if (batch->kind == BATCH_RUN)
        foreground_connect(submission->server->attempts, batch, &submission->spec.keeper);
}

/* Makes the batch and its trials, and begins to look up what earlier sweeps mean for them. */
static int prepare(struct submission *submission, struct error *err)
{
    struct batch *batch = submission->batch =
        batch_create(submission->server->jobs, &submission->spec, err);
    struct machine_view view;
    machine_view_build(&view, submission->server->attempts, parent_of(submission));
    /* The machines check what a job asks of them, and the head checks the batch as a whole. */
    bool fits = batch && (batch->cluster || sched_check(&view, &batch->base.demand, err) == 0);
    machine_view_free(&view);
    struct trials *trials = submission->trials =
        fits ? trials_create(get(submission->message, "trials"), err) : NULL;
    if (!trials || (!batch->for_head &&
                    check_metric_options(&submission->request, batch->kind, trials, err) < 0))
        return -1;

    json_t *command = trials_template(trials);
    uint64_t key = history_key(command, submission->spec.origin);
    if (batch_kind_is_lone(batch->kind))
        json_decref(command);
    else
        submission->spec.command = command;
    if (get_bool(submission->message, "skip_done"))
        submission->finished = finished_search_create(batch, trials, key);
    if (submission->request.learn_from_count && trials_are_searched(trials)) {
        submission->space = space_create(trials);
        submission->lesson = lesson_create(batch, trials, submission->space, key);
    }
    return 0;
}

/* A removed dependency would count as met, so the check begins again after any removal. */
static int check_dependencies(struct submission *submission, const struct slice *slice,
                              struct error *err)
{
    const struct request *request = &submission->request;
    if (submission->removals != submission->server->jobs->removals)
        submission->dependencies_checked = 0;
    submission->removals = submission->server->jobs->removals;
    while (submission->dependencies_checked < request->after_count) {
        if (!slice_has_time(slice))
            return ANSWER_LATER;
        struct dependency after = request->after[submission->dependencies_checked++];
        if (!batch_find(submission->server->jobs, job_id_format(after.id).text, &after.id, err))
            return refuse(err, "--after%s: %s", after.any_end ? "-any" : "", err->text);
    }
    return 0;
}

static int consult_store(struct submission *submission, const struct slice *slice,
                         struct error *err)
{
    int result = check_dependencies(submission, slice, err);
    if (result != 0)
        return result;
    if (!batch_load_values(batch_leader(submission->batch), slice))
        return ANSWER_LATER;
    if (submission->lesson && !lesson_teach(submission->lesson, NULL, slice))
        return ANSWER_LATER;
    if (submission->finished) {
        json_t *skipped = finished_search_run(submission->finished, slice);
        if (!skipped)
            return ANSWER_LATER;
        put(submission->reply, "skipped", json_incref(skipped));
    }
    return 0;
}

static int admit(struct submission *submission, struct error *err)
{
    const json_t *message = submission->message;
    json_t *reply = submission->reply;
    struct batch *batch = submission->batch;
    const struct trials *trials = submission->trials;
    bool dry_run = get_bool(message, "dry_run");
    int64_t size = trials_count(trials) - json_array_size(get(reply, "skipped"));
    if (batch_kind_is_lone(batch->kind) && size != 1)
        return refuse(err, "a single job takes a single command");
    if (check_search(batch, trials, submission->lesson, dry_run, &size, reply, err) < 0 ||
        check_after_each(batch, trials, dry_run, &size, reply, err) < 0)
        return -1;

    struct machine_view view;
    machine_view_build(&view, submission->server->attempts, parent_of(submission));
    warn_if_too_parallel(batch, size, trials_repeats(trials), &view, reply);
    put_int(reply, "size", size);
    put_text(reply, "lease", lease_kind_name(batch->base.demand.kind));
    if (dry_run) {
        if (batch->for_head)
            put_bool(reply, "room", has_room(submission, batch, &view));
        /* With "capacity", the client asks how many such jobs the GPUs could ever hold. */
        if (get_bool(message, "capacity"))
            vacate(&view);
        if (!batch->cluster)
            add_capacity(reply, batch, get_bool(message, "capacity") ? MAX_COUNTED : size, &view);
    } else if (size > 0) {
        store_batch(submission, batch, size, get(reply, "skipped"));
        put_text(reply, "id", job_id_format((struct job_id){batch->record.id}).text);
        submission->batch = NULL;
    }
    machine_view_free(&view);
    return 0;
}

static void submission_destroy(struct submission *submission)
{
    lesson_destroy(submission->lesson);
    space_destroy(submission->space);
    finished_search_destroy(submission->finished);
    trials_destroy(submission->trials);
    batch_destroy(submission->batch);
    request_free(&submission->request);
    record_free(batch_spec_fields, &submission->spec);
    free(submission);
}

static int proceed(void *state, const struct slice *slice, struct error *err)
{
    int result = consult_store(state, slice, err);
    if (result == 0)
        result = admit(state, err);
    if (result != ANSWER_LATER)
        submission_destroy(state);
    return result;
}

/* A client that has lost its connection sends its request again. It must not be stored twice. */
static bool answer_repeat(struct jobs *jobs, const json_t *message, json_t *reply)
{
    int64_t id =
        get_bool(message, "again") ? store_find_nonce(jobs->store, get_int(message, "nonce")) : 0;
    struct batch *batch = id ? batch_open(jobs, id) : NULL;
    if (!batch)
        return false;
    put_text(reply, "id", job_id_format((struct job_id){id}).text);
    put_int(reply, "size", batch->record.size);
    put(reply, "notices", json_array());
    put_text(reply, "lease", lease_kind_name(batch->base.demand.kind));
    return true;
}

/* Whether the reply must wait for a new sample. A job is never refused because of an old one. */
static bool needs_sample(const struct submission *submission, bool refused)
{
    enum driver_state driver = submission->machine->driver;
    if (submission->request.gpus == 0 || submission->spec.cluster.address)
        return false;
    return refused || driver == DRIVER_UNASKED || get_bool(submission->message, "dry_run") ||
           (driver == DRIVER_ABSENT &&
            clock_steady() > submission->server->monitor->answered_at + DRIVER_RECHECK_SECONDS);
}

static int read_cluster_members(struct batch_spec *spec, const json_t *message, struct error *err)
{
    const json_t *cluster = get(message, "cluster"), *head = get(message, "head");
    if ((cluster && record_decode(cluster_spec_fields, cluster, &spec->cluster, err) < 0) ||
        (head && record_decode(head_job_fields, head, &spec->head, err) < 0))
        return -1;
    if ((cluster && (head || spec->kind == BATCH_RUN)) || (head && spec->kind != BATCH_SUBMIT))
        return fail(err, "'kind' does not suit a job that runs for another machine");
    /* The tag becomes part of a path. */
    if (head && (!*spec->head.store || strpbrk(spec->head.store, "./")))
        return fail(err, "'store' is not the tag of a store");
    spec->code = json_is_object(get(message, "code")) ? json_incref(get(message, "code")) : NULL;
    return 0;
}

static int read_message(struct submission *submission, struct error *err)
{
    const json_t *message = submission->message;
    struct batch_spec *spec = &submission->spec;
    int kind = enum_parse(&batch_kind_names, "kind", json_string_value(get(message, "kind")), err);
    if (kind < 0 || scope_from_json(&spec->scope, get(message, "scope"), err) < 0)
        return -1;
    spec->kind = kind;
    if (read_cluster_members(spec, message, err) < 0)
        return -1;
    spec->origin = xstrdup(get_text(message, "origin"));
    spec->git = json_is_object(get(message, "git")) ? json_incref(get(message, "git")) : NULL;
    /* The options are stored as they came, and only an array could be decoded again. */
    if (get(message, "options") && !json_is_array(get(message, "options")))
        return fail(err, "'options' is not an array");
    spec->options = json_incref(get(message, "options"));
    if (options_check_limits(spec->options, err) < 0)
        return -1;
    return request_parse(&submission->request, spec->options, err);
}

int handle_submit(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    struct server *server = client->server;
    if (answer_repeat(server->jobs, request, reply))
        return 0;
    if (slurm_admit(&server->dispatcher->slurm, err) < 0)
        return -1;
    struct submission *submission = xcalloc(1, sizeof *submission);
    *submission = (struct submission){server, &server->monitor->machine, request, .reply = reply};
    int result = -1;
    put(reply, "notices", json_array());
    if (read_message(submission, err) < 0 || check_options(submission, err) < 0)
        goto out;
    if (needs_sample(submission, false) && !client_has_sample(client)) {
        result = ANSWER_LATER;
        goto out;
    }
    resolve_scope(submission);
    if (resolve_gpus(submission, err) == 0 &&
        (submission->spec.kind != BATCH_RUN || get_bool(request, "dry_run") ||
         identify_keeper(submission, client, err) == 0) &&
        prepare(submission, err) == 0)
        return answer_in_slices(client, request, reply, proceed, submission, err);
    if (needs_sample(submission, true) && !client_has_sample(client))
        result = ANSWER_LATER;
out:
    submission_destroy(submission);
    return result;
}
