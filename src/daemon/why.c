/* Every wait has a reason, and this puts it in words. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/keepers.h"
#include "daemon/monitor.h"
#include "daemon/neighbours.h"
#include "daemon/queue.h"
#include "daemon/run.h"
#include "daemon/server.h"
#include "model/devices.h"

enum { MOST_NAMED = 4 };

/* Names the jobs beside `batch` that hold one of the GPUs or, if there are none, any cores or RAM.
 */
static void add_holders(struct buffer *out, struct daemon *daemon, const struct batch *batch,
                        gpuset gpus)
{
    struct buffer ids = {0};
    int count = 0;
    list_each (run, &daemon->runs, struct run, link) {
        const struct lease *lease = &run->active.lease;
        if (!run->job->batch->parent == !batch->parent &&
            (gpus ? lease->gpus & gpus : CPU_COUNT(&lease->cores) || lease->host_mem) &&
            count++ < MOST_NAMED)
            buffer_printf(&ids, "%s%s", count > 1 ? ", " : "",
                          job_id_format(run->job->record.id).text);
    }
    buffer_printf(out, "job%s %s", plural(count), buffer_text(&ids));
    if (count > MOST_NAMED)
        buffer_printf(out, " and %d more", count - MOST_NAMED);
    buffer_free(&ids);
}

static void add_strangers(struct buffer *out, const struct daemon *daemon, int g)
{
    const struct foreign_usage *foreign = &daemon->machine.states[g].foreign;
    uint64_t escaped = daemon->monitor->gpus[g].escaped;
    if (escaped > foreign->bytes)
        buffer_printf(out, "a job that has left its own GPU holds %s", format_size(escaped).text);
    else
        foreign_usage_describe(out, foreign);
}

static void add_obstacle(struct buffer *out, struct daemon *daemon, const struct batch *batch,
                         const struct machine_view *view, int g, enum obstacle obstacle)
{
    static const char *const texts[] = {
        [OBSTACLE_NONE] = "is free",
        [OBSTACLE_OUT_OF_SERVICE] = "is out of service: ",
        [OBSTACLE_UNSUITED] = "cannot hold it",
        [OBSTACLE_PAUSED] = "is paused",
        [OBSTACLE_FOREIGN] = "is in use: ",
        [OBSTACLE_MEMORY_NOT_FREED] = "is still freeing the last job's memory",
        [OBSTACLE_CLAIMED] = "is promised to ",
        [OBSTACLE_OTHER_DAEMON_NEXT] = "goes next to one who has waited longer: ",
        [OBSTACLE_TAKEN] = "runs ",
        [OBSTACLE_FULL] = "has ",
        [OBSTACLE_GROWING] = "has a job that waits for memory",
        [OBSTACLE_STARTING] = "has a job that has yet to show its size",
        [OBSTACLE_BUSY] = "is busy enough already",
        [OBSTACLE_HOST_RAM] = "has room, but the host is short of RAM",
        [OBSTACLE_HOST_SHM] = "has room, but the host is short of shared memory (/dev/shm)",
        [OBSTACLE_HOST_CPU] = "has room, but the host's cores are busy",
    };
    buffer_printf(out, "GPU %s %s", gpu_label(&view->gpus[g]).text, texts[obstacle]);
    if (obstacle == OBSTACLE_OUT_OF_SERVICE && machine_problem(&daemon->machine, g))
        buffer_add_text(out, machine_problem(&daemon->machine, g));
    if (obstacle == OBSTACLE_FULL)
        buffer_printf(out, "%s left beside ", format_size(sched_room(view, g)).text);
    if (obstacle == OBSTACLE_TAKEN || obstacle == OBSTACLE_FULL)
        add_holders(out, daemon, batch, gpuset_of(g));
    if (obstacle == OBSTACLE_FULL && view->states[g].claims > 0) {
        buffer_add_text(out, ", and ");
        neighbours_describe(out, daemon, g, false);
    }
    if (obstacle == OBSTACLE_CLAIMED || obstacle == OBSTACLE_OTHER_DAEMON_NEXT)
        neighbours_describe(out, daemon, g, obstacle == OBSTACLE_OTHER_DAEMON_NEXT);
    if (obstacle == OBSTACLE_FULL && view->states[g].foreign_bytes >= FOREIGN_ALLOWANCE) {
        buffer_add_text(out, ", and ");
        obstacle = OBSTACLE_FOREIGN;
    }
    if (obstacle == OBSTACLE_FOREIGN)
        add_strangers(out, daemon, g);
}

static void add_demand(struct buffer *out, const struct candidate *candidate)
{
    const struct demand *demand = candidate->demand;
    uint64_t guess = MAX(candidate->forecast.needs.bytes, candidate->min_gpu_mem);
    if (demand->kind == LEASE_AUTO && !candidate->alone && candidate->forecast.known)
        buffer_printf(out, "about %s on a GPU", format_size(guess).text);
    else if (demand->fraction > 0)
        buffer_printf(out, "%.3g of a GPU", demand->fraction);
    else if (demand->gpus == 1 && demand->bytes)
        buffer_printf(out, "%s on a GPU", format_size(demand->bytes).text);
    else if (demand->bytes)
        buffer_printf(out, "%s on each of %d GPUs", format_size(demand->bytes).text, demand->gpus);
    else if (demand->gpus == 1)
        buffer_add_text(out, "a free GPU");
    else
        buffer_printf(out, "%d free GPUs", demand->gpus);
}

static uint64_t explain_gpus(struct daemon *daemon, const struct job *job, struct buffer *out)
{
    const struct batch *batch = job->batch;
    struct machine_view view;
    uint64_t cause = HASH_SEED;
    const char *separator = ": ";
    bool passing = false;
    world_build(daemon, batch->parent ? run_find(daemon, batch->parent) : NULL, &view);
    buffer_add_text(out, "waits for ");
    add_demand(out, &job->candidate);
    gpuset_each (g, batch->demand.allowed_gpus) {
        enum obstacle obstacle = sched_obstacle(&view, &job->candidate, g, clock_steady());
        cause = hash_bytes(cause, &obstacle, sizeof obstacle);
        passing |= obstacle == OBSTACLE_MEMORY_NOT_FREED &&
                   daemon->monitor->answered < daemon->monitor->gpus[g].sample_needed;
        buffer_add_text(out, separator);
        add_obstacle(out, daemon, batch, &view, g, obstacle);
        separator = "; ";
    }
    world_free(&view);
    return passing ? 0 : cause;
}

/* For a job that the scheduler has been shown. */
static uint64_t explain_place(struct daemon *daemon, const struct job *job, struct buffer *out)
{
    const struct candidate *candidate = &job->candidate;
    const struct demand *demand = candidate->demand;
    switch (candidate->wait) {
    case WAIT_NONE:
        buffer_add_text(out, "waits for the driver to report on the GPUs");
        return 0;
    case WAIT_GPUS:
        return explain_gpus(daemon, job, out);
    case WAIT_CORES:
        buffer_printf(out, "waits for %d free core%s of the %d that it may use, held by ",
                      demand->cores, plural(demand->cores), demand->cpu_quota);
        add_holders(out, daemon, job->batch, 0);
        break;
    case WAIT_HOST_MEM:
        buffer_printf(out, "waits for %s of RAM, held by ", format_size(demand->host_mem).text);
        add_holders(out, daemon, job->batch, 0);
        break;
    case WAIT_RESERVED:
        buffer_printf(out, "waits its turn: the room that it could use is kept for job %s",
                      job_id_format(job_id_of_key(candidate->reserved_for)).text);
        break;
    }
    return candidate->wait;
}

static uint64_t explain_queued(struct daemon *daemon, const struct job *job, struct buffer *out)
{
    struct batch *batch = job->batch;
    struct job_id blocker;
    size_t start = out->length;
    if (!batch->record.ready && batch_readiness(daemon, batch, &blocker) != DEPENDENCIES_MET) {
        buffer_printf(out, "waits for job %s to finish (--after)", job_id_format(blocker).text);
    } else if (daemon->paused && !batch->parent) {
        buffer_add_text(out, "waits because the queue is paused; 'berth resume' starts it again");
    } else if (batch->keeper && batch->keeper->suspended) {
        buffer_add_text(out, "waits because its 'berth run' is suspended; 'fg' continues it");
    } else if (batch->kind != BATCH_RUN && keepers_trouble(daemon)) {
        buffer_printf(out, "waits because berth cannot start jobs: %s; 'berth doctor' may say more",
                      keepers_trouble(daemon));
    } else if (!batch->lane) {
        buffer_printf(out, "waits because %d of its batch are running, which is its --max-parallel",
                      batch->request.max_parallel);
    } else {
        struct job *front[AUTO_LOOKAHEAD];
        size_t count = lane_front(batch->lane, front);
        for (size_t i = 0; i < count; i++)
            if (front[i] == job)
                return explain_place(daemon, job, out);
        buffer_printf(out, "is in line behind job %s, which ",
                      job_id_format(front[0]->record.id).text);
        return explain_place(daemon, front[0], out);
    }
    return hash_text(HASH_SEED, out->data + start);
}

static void explain_running(struct daemon *daemon, const struct run *run, struct buffer *out)
{
    const struct active_lease *active = &run->active;
    buffer_printf(out, "is running on %s", active->lease.gpus ? "GPU " : "the CPU");
    devices_format(out, daemon->machine.gpus, active->lease.gpus);
    if (active->ending)
        buffer_add_text(out, ", and is being ended");
    else if (run_idle_seconds(run) > 0)
        buffer_printf(out, ", but has shown no output, CPU or GPU activity for %s",
                      format_duration(run_idle_seconds(run)).text);
    else if (active->wanted)
        buffer_printf(out, ", and waits there for room to grow to %s",
                      format_size(active->wanted).text);
}

static void explain_failure(struct daemon *daemon, const struct job *job, struct buffer *out)
{
    const json_t *attempt = job_last_attempt(&job->record);
    struct job_id blocker;
    if (job->record.reason != REASON_DEPENDENCY && get(attempt, "message"))
        buffer_printf(out, "failed: %s", get_text(attempt, "message"));
    else if (job->record.reason == REASON_EXIT)
        buffer_printf(out, "failed with exit code %d", (int)get_int(attempt, "exit_code"));
    else if (job->record.reason == REASON_SIGNAL)
        buffer_printf(out, "was killed by signal %d (%s)", (int)get_int(attempt, "signal"),
                      strsignal(get_int(attempt, "signal")));
    else if (job->record.reason != REASON_DEPENDENCY)
        buffer_add_text(out, "was interrupted by a signal from outside berth");
    else if (batch_readiness(daemon, job->batch, &blocker) == DEPENDENCIES_FAILED)
        buffer_printf(out, "failed because job %s, which it runs after, did not finish well",
                      job_id_format(blocker).text);
    else
        buffer_add_text(out, "failed because a job that it runs after did not finish well");
}

uint64_t explain_job(struct daemon *daemon, struct job *job, struct buffer *out)
{
    struct label id = job_id_format(job->record.id);
    buffer_printf(out, "job %s ", id.text);
    switch (job->record.state) {
    case JOB_QUEUED:
        return explain_queued(daemon, job, out);
    case JOB_HELD:
        buffer_printf(out, "is held%s; 'berth release %" PRId64 "' starts it",
                      job->batch->halted ? ", as the first trials all failed at once" : "",
                      job->record.id.batch);
        break;
    case JOB_RUNNING:
        explain_running(daemon, job->run, out);
        break;
    case JOB_FAILED:
        explain_failure(daemon, job, out);
        break;
    default:
        buffer_add_text(out, job->record.state == JOB_DONE ? "is done"
                             : job->record.state == JOB_PRUNED
                                 ? "was stopped early, as it fell behind"
                                 : "was cancelled");
    }
    return ~(uint64_t)job->record.state;
}

static uint64_t explain_numbered(struct daemon *daemon, struct batch *batch, int64_t number,
                                 struct buffer *out)
{
    struct job *job = job_open(daemon, batch, number);
    uint64_t cause = explain_job(daemon, job, out);
    job_close(job);
    return cause;
}

static int64_t first_in(struct daemon *daemon, struct batch *batch, enum job_state state)
{
    struct job_id from = {batch->record.id, batch_first(batch)};
    struct job *queued = list_item(batch->queued.first, struct job, queued_link);
    if (state == JOB_QUEUED && queued)
        return queued->record.id.number;
    if (batch->record.rest == state && batch->unwritten > 0)
        return store_next_unwritten(daemon->store, (struct job_id){from.batch, batch->cursor});
    return MAX(store_next_job(daemon->store, from, STATE_BIT(state)), from.number);
}

uint64_t explain_waiting(struct daemon *daemon, struct batch *batch, struct buffer *out)
{
    enum job_state state = batch->counts[JOB_QUEUED] ? JOB_QUEUED : JOB_HELD;
    return batch->counts[state]
               ? explain_numbered(daemon, batch, first_in(daemon, batch, state), out)
               : 0;
}

void explain_to_keepers(struct daemon *daemon)
{
    list_each (keeper, &daemon->waiting_keepers, struct keeper_link, link) {
        struct buffer text = {0};
        uint64_t cause = explain_numbered(daemon, keeper->batch, 0, &text);
        if (batch_unfinished(keeper->batch) == 0) {
            keeper_release(keeper->batch, text.data);
        } else if (cause && cause != keeper->told) {
            json_t *message = message_create("waiting");
            put_text(message, "text", text.data);
            peer_send(&keeper->peer, message);
            keeper->told = cause;
        }
        buffer_free(&text);
    }
}

int handle_why(struct daemon *daemon, struct client *client, const json_t *request, json_t *reply,
               struct error *err)
{
    struct job_id id;
    struct batch *batch = batch_find(daemon, get_text(request, "id"), &id, err);
    if (!batch)
        return -1;
    if (batch->lane && batch->demand.gpus > 0 && !client_has_sample(daemon, client))
        return ANSWER_LATER;
    schedule(daemon);

    struct buffer text = {0};
    int64_t counts[JOB_STATE_COUNT];
    jobs_count(daemon, batch, id.number, counts);
    enum job_state state = overall_state(counts);
    if (id.number || batch->record.lone)
        explain_numbered(daemon, batch, id.number, &text);
    else if (counts[JOB_QUEUED] || counts[JOB_HELD])
        explain_waiting(daemon, batch, &text);
    else if (state == JOB_DONE)
        buffer_printf(&text, "batch %" PRId64 " is done", id.batch);
    else
        explain_numbered(daemon, batch, first_in(daemon, batch, state), &text);
    put_text(reply, "id", job_id_format(id).text);
    put_text(reply, "state", job_state_name(state));
    put_owned_text(reply, "why", buffer_take(&text));
    return 0;
}
