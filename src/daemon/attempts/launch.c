#include "daemon/attempts/launch.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/attempts/ending.h"
#include "daemon/attempts/foreground.h"
#include "daemon/jobs/paths.h"
#include "model/launch.h"
#include "sched/elastic.h"

/* These ports are below the kernel's range for outgoing connections, and torchrun's 29500. */
enum { FIRST_PORT = 20000, PORT_COUNT = 9000 };

/* The keeper reports on a job's activity this many times before the job could count as idle. */
enum { QUIET_REPORTS = 10 };

static bool port_is_free(struct attempts *attempts, int port)
{
    attempts_each (attempt, attempts)
        if (attempt_record(attempt)->live.port == port)
            return false;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return true;
    bool taken = bind(fd, (struct sockaddr *)&address, sizeof address) < 0 && errno == EADDRINUSE;
    close(fd);
    return !taken;
}

/* Returns a port that is free now and that no running job was given, or 0 if there is none. */
static int choose_port(struct attempts *attempts)
{
    /* A job may bind its port much later, so each daemon begins at a different one. */
    if (!attempts->last_port)
        attempts->last_port = FIRST_PORT + unique_bits() % PORT_COUNT;
    for (int tries = 0; tries < PORT_COUNT; tries++) {
        attempts->last_port = FIRST_PORT + (attempts->last_port - FIRST_PORT + 1) % PORT_COUNT;
        if (port_is_free(attempts, attempts->last_port))
            return attempts->last_port;
    }
    return 0;
}

/* Lists the lease's own GPUs, and then any peers, beginning with the one after its first. */
static int list_visible(const struct attempt *attempt, const struct machine_view *view,
                        int visible[MAX_GPUS])
{
    gpuset own = attempt->active.lease.gpus;
    int count = 0;
    gpuset_each (g, own)
        visible[count++] = g;
    for (int step = 1; count > 0 && attempt->request.peers && step < MAX_GPUS; step++) {
        int g = (visible[0] + step) % MAX_GPUS;
        if (gpuset_has(attempt->active.allowed & ~own, g) &&
            view->states[g].status != GPU_OUT_OF_SERVICE && view->gpus[g].slice == UNKNOWN)
            visible[count++] = g;
    }
    return count;
}

static void add_devices(struct launch_spec *spec, const struct attempt *attempt, const int *visible,
                        int count)
{
    const struct machine *machine = attempt->owner->machine;
    struct buffer indices = {0}, uuids = {0};
    size_t own_length = 0;
    for (int i = 0; i < count; i++) {
        buffer_printf(&indices, "%s%d", i ? "," : "", machine->gpus[visible[i]].index);
        buffer_printf(&uuids, "%s%s", i ? "," : "", machine->gpus[visible[i]].uuid);
        if (i < gpuset_count(attempt->active.lease.gpus))
            own_length = uuids.length;
    }
    /* Some launchers cannot read a UUID, so a job gets indices wherever they are reliable. */
    if ((count == 0 || machine->driver == DRIVER_WORKING) && !machine->numbering_in_doubt &&
        !batch_spec(attempt->job->batch)->scope.denied_minors)
        spec->indices = xstrdup(buffer_text(&indices));
    spec->own_uuids = xstrndup(buffer_text(&uuids), own_length);
    spec->uuids = xstrdup(buffer_text(&uuids));
    buffer_free(&indices);
    buffer_free(&uuids);
}

static int add_ledger(struct launch_spec *spec, struct attempt *attempt,
                      const struct machine_view *view, const int *visible, int count,
                      struct error *err)
{
    static const enum ledger_mode modes[] = {
        [LEASE_WHOLE] = LEDGER_COUNT, [LEASE_SHARE] = LEDGER_FIXED, [LEASE_AUTO] = LEDGER_ELASTIC};
    const struct lease *lease = &attempt->active.lease;
    struct ledger *ledger = keeper_ledger(attempt->keeper, lease->kind == LEASE_AUTO, err);
    if (!ledger)
        return -1;
    struct ledger_terms terms[MAX_GPUS];
    attempt->ceiling = sched_ceiling(&view->states[visible[0]]);
    for (int i = 0; i < count; i++) {
        bool own = gpuset_has(lease->gpus, visible[i]);
        terms[i] = (struct ledger_terms){.mode = own ? modes[lease->kind] : LEDGER_PEER,
                                         .limit = own ? lease->bytes : 0,
                                         .ceiling = attempt->ceiling,
                                         .context_size = context_size(attempt->owner, visible[i])};
        copy_text(terms[i].uuid, sizeof terms[i].uuid, view->gpus[visible[i]].uuid);
    }
    ledger_reset(ledger, terms, count);
    attempt->ledger = ledger;
    spec->ledger =
        keeper_file_path(attempt->owner->jobs->home, attempt->keeper->name, KEEPER_LEDGER);
    return 0;
}

static void add_metric_sources(struct launch_spec *spec, const struct job *job, struct trial trial)
{
    struct batch *batch = job->batch;
    const struct batch_detail *detail = batch_detail(batch);
    const struct request *request = &job_revision(job)->request;
    if (request->step)
        spec->step = xstrdup(request->step);
    if (request->stop_early.metric)
        spec->watch = xstrdup(request->stop_early.metric);
    if (request->rungs)
        spec->rungs = xstrdup(request->rungs);
    strings_add_all(&spec->patterns, request->patterns.items);
    for (size_t i = 0; detail->trials && i < request->metrics_from.count; i++)
        strings_add_owned(&spec->metrics_from,
                          trials_expand(detail->trials, request->metrics_from.items[i], trial));
    size_t earlier = job_attempt_with_metrics(&job->record);
    if (earlier) {
        spec->earlier_metrics = json_incref(job->record.attempts[earlier - 1].metrics);
        spec->earlier_log = job_log(batch->owner, job->record.id, earlier);
    } else {
        spec->earlier_metrics = json_incref(detail->spec.head.earlier_metrics);
        spec->earlier_curves = json_incref(detail->spec.head.earlier_curves);
    }
}

static void add_setup(struct launch_spec *spec, const struct job *job, struct trial trial)
{
    const struct trials *trials = batch_detail(job->batch)->trials;
    if (!trials)
        return;
    struct job_setup setup = {0};
    trials_set_up(trials, trial, &setup);
    spec->files = setup.files;
    spec->defaults = setup.defaults;
    spec->forced = setup.forced;
}

/* `berth run` needs none of this, because it has its own settings and writes no log. */
static void add_background(struct launch_spec *spec, const struct attempt *attempt,
                           struct trial trial)
{
    const struct batch *batch = attempt->job->batch;
    if (keeper_needs_context(attempt->keeper, batch->record.context))
        spec->context = store_read_context(batch->owner->store, batch->record.context);
    spec->log = job_log(batch->owner, attempt->job->record.id, attempt->job->record.attempt_count);
    add_metric_sources(spec, attempt->job, trial);
    add_setup(spec, attempt->job, trial);
}

static int send_start(struct attempt *attempt, const struct machine_view *view, struct error *err)
{
    struct batch *batch = attempt->job->batch;
    const struct job_record *job = &attempt->job->record;
    const struct lease *lease = &attempt->active.lease;
    struct launch_spec spec = {
        .token = xstrdup(attempt->token),
        .job = xstrdup(job_id_format(batch_own_id(batch, job->id.number)).text),
        .attempt = batch_spec(batch)->head.earlier_attempts + job->attempt_count,
        .folder = batch_folder(batch, job->id.number),
        .port = attempt_record(attempt)->live.port,
        .timeout = attempt->request.timeout,
        .grace = attempt->request.grace,
        .kind = lease->kind,
        .gpu_mem = lease->bytes,
        .cpus = attempt_record(attempt)->cpus,
        .claims = attempt_claim_names(attempt, lease),
        .quiet_period = idle_flag_seconds(attempt) / QUIET_REPORTS,
    };
    json_t *values = batch_values(batch, job->id.number);
    struct trial trial = {spec.job, spec.folder, values};
    int visible[MAX_GPUS], count = list_visible(attempt, view, visible), result = -1;
    if (count > 0 && !attempt->request.no_guard &&
        add_ledger(&spec, attempt, view, visible, count, err) < 0)
        goto out;
    batch_command(batch, job->id.number, trial, &spec.command);
    strings_add_all(&spec.env, attempt->request.env.items);
    add_devices(&spec, attempt, visible, count);
    if (attempt->keeper->foreground)
        spec.last = job->retries >= attempt->request.retries && lease->kind != LEASE_AUTO;
    else
        add_background(&spec, attempt, trial);
    peer_send(&attempt->keeper->peer,
              record_encode(launch_spec_fields, &spec, message_create("start")));
    result = 0;
out:
    json_decref(values);
    record_free(launch_spec_fields, &spec);
    return result;
}

/* Returns the models of the GPUs, each once, or NULL if there is no GPU. */
static char *name_models(const struct machine *machine, gpuset gpus)
{
    struct buffer models = {0};
    gpuset named = 0;
    gpuset_each (g, gpus) {
        bool is_new = true;
        gpuset_each (other, named)
            is_new &= !streq(machine->gpus[other].name, machine->gpus[g].name);
        if (is_new)
            buffer_printf(&models, "%s%s", named ? ", " : "", machine->gpus[g].name);
        named |= gpuset_of(g);
    }
    return models.data;
}

static void record_start(struct attempt *attempt, const struct machine_view *view)
{
    const struct machine *machine = attempt->owner->machine;
    const struct lease *lease = &attempt->active.lease;
    const struct keeper_link *keeper = attempt->keeper;
    const struct demand *demand = &job_revision(attempt->job)->demand;
    struct utsname host;
    uname(&host);
    struct attempt_record record = {
        .started = clock_wall(),
        .host = xstrdup(host.nodename),
        .gpu_model = name_models(machine, lease->gpus),
        .gpus = json_array(),
        .gpu_uuids = machine_set_to_json(machine, lease->gpus),
        .cpus = attempt->request.no_bind
                    ? demand->allowed_cpus
                    : sched_bind(view, demand, lease,
                                 gpuset_count(job_revision(attempt->job)->scope_gpus)),
        .gpu_mem = {lease->bytes > 0, lease->bytes},
        .options = attempt_record(attempt)->options,
        .live = {.keeper = keeper_identify(keeper->name, keeper->pid, keeper->birth),
                 .cores = lease->cores,
                 .since = attempt->active.started,
                 .port = choose_port(attempt->owner)},
    };
    gpuset_each (g, lease->gpus)
        json_array_append_new(record.gpus, json_integer(machine->gpus[g].index));
    *attempt_record(attempt) = record;
}

/* Publishes the lease. Returns false if another daemon has just claimed its GPUs, or goes next. */
static bool claim(struct other_daemons *others, const struct job *job, const struct lease *lease,
                  struct held_claims *claims)
{
    json_t *names = other_daemons_claim_names(others, lease, job->candidate.submit_order, 0);
    bool ours = other_daemons_claim(others, claims, names, lease->gpus) &&
                !other_daemons_come_first(others, lease->gpus);
    json_decref(names);
    if (ours)
        other_daemons_announce_wait(others, false, 0); /* We have had our turn. */
    else
        claims_hold(claims, NULL);
    return ours;
}

bool attempt_start(struct attempts *attempts, struct job *job, const struct machine_view *view,
                   const struct lease *lease)
{
    struct held_claims claims = {0};
    struct keeper_link *keeper = job->batch->kind == BATCH_RUN
                                     ? foreground_acquire(attempts, job->batch)
                                     : keeper_acquire(attempts->keepers, lease);
    if (!keeper || (lease->gpus && !job->batch->parent &&
                    !claim(&attempts->monitor->others, job, lease, &claims)))
        return false;

    job_add_attempt(job);
    job_last_attempt(&job->record)->options = json_incref(job_revision(job)->record.options);
    struct attempt *attempt =
        attempt_create(attempts, job, sched_admit(&job->candidate, lease, clock_steady()));
    attempt->claims = claims;
    attempt->keeper = keeper;
    keeper_assign(keeper, job_id_key(job->record.id));
    record_start(attempt, view);
    job_apply(job, ON_START, REASON_NONE);

    struct error err;
    if (send_start(attempt, view, &err) < 0) {
        foreground_release(attempts, job->record.id, err.text);
        attempt_end(attempt, &(struct outcome){.ended = clock_wall(),
                                               .launch_error = 125,
                                               .message = err.text,
                                               .leaving = true});
    }
    return true;
}
