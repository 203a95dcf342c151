#include "daemon/views/why.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/attempts/machine_view.h"
#include "daemon/attempts/progress.h"
#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/queue.h"
#include "daemon/jobs/search.h"
#include "daemon/views/why_cluster.h"
#include "model/devices.h"
#include "sched/sharing.h"

enum { MAX_NAMED = 4 };

/* Names the jobs that hold one of `gpus` or, if that is empty, any cores or RAM. */
static void add_holders(struct buffer *out, const struct attempts *attempts,
                        const struct batch *batch, gpuset gpus)
{
    struct buffer ids = {0};
    int count = 0;
    attempts_each (attempt, attempts) {
        const struct lease *lease = &attempt->active.lease;
        if (!attempt->job->batch->parent == !batch->parent &&
            (gpus ? lease->gpus & gpus : CPU_COUNT(&lease->cores) || lease->host_mem) &&
            count++ < MAX_NAMED)
            buffer_printf(&ids, "%s%s", count > 1 ? ", " : "",
                          job_id_format(attempt->job->record.id).text);
    }
    buffer_printf(out, "job%s %s", plural(count), buffer_text(&ids));
    if (count > MAX_NAMED)
        buffer_printf(out, " and %d more", count - MAX_NAMED);
    buffer_free(&ids);
}

static void add_foreign(struct buffer *out, const struct attempts *attempts, int g)
{
    const struct foreign_usage *foreign = &attempts->machine->states[g].foreign;
    uint64_t escaped = attempts->accounts.gpus[g].escaped;
    if (escaped > foreign->bytes)
        buffer_printf(out, "a job that has left its own GPU holds %s", format_size(escaped).text);
    else
        foreign_usage_describe(out, foreign);
}

static void add_obstacle(struct buffer *out, const struct attempts *attempts, const struct job *job,
                         const struct machine_view *view, int g, enum obstacle obstacle)
{
    const struct batch *batch = job->batch;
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
        [OBSTACLE_LOAD_UNKNOWN] = "has a job that has yet to show its speed",
        [OBSTACLE_MEASURING] = "takes no more jobs until their speed has been measured",
        [OBSTACLE_NO_GAIN] = "would gain nothing from another job",
        [OBSTACLE_TIME_LIMIT] = "has room, but sharing it further would make jobs miss --timeout",
        [OBSTACLE_SPREADING] = "has room, but another GPU will finish the last jobs sooner",
        [OBSTACLE_HOST_RAM] = "has room, but the host is short of RAM",
        [OBSTACLE_HOST_SHM] = "has room, but the host is short of shared memory (/dev/shm)",
        [OBSTACLE_HOST_CPU] = "has room, but the host's cores are busy",
    };
    buffer_printf(out, "GPU %s %s", gpu_label(&view->gpus[g]).text, texts[obstacle]);
    if (obstacle == OBSTACLE_OUT_OF_SERVICE && machine_problem(attempts->machine, g))
        buffer_add_text(out, machine_problem(attempts->machine, g));
    if (obstacle == OBSTACLE_NO_GAIN) {
        const struct speed_curve *curve = sched_curve_on(view, job->candidate.forecast.speeds, g);
        describe_sharing(out, curve, curve->best + 1);
    }
    if (obstacle == OBSTACLE_FULL)
        buffer_printf(out, "%s left beside ", format_size(sched_room(view, g)).text);
    if (obstacle == OBSTACLE_TAKEN || obstacle == OBSTACLE_FULL)
        add_holders(out, attempts, batch, gpuset_of(g));
    if (obstacle == OBSTACLE_FULL && view->states[g].claims > 0) {
        buffer_add_text(out, ", and ");
        other_daemons_describe(out, &attempts->monitor->others, g, false);
    }
    if (obstacle == OBSTACLE_CLAIMED || obstacle == OBSTACLE_OTHER_DAEMON_NEXT)
        other_daemons_describe(out, &attempts->monitor->others, g,
                               obstacle == OBSTACLE_OTHER_DAEMON_NEXT);
    if (obstacle == OBSTACLE_FULL && view->states[g].foreign_bytes >= FOREIGN_ALLOWANCE) {
        buffer_add_text(out, ", and ");
        obstacle = OBSTACLE_FOREIGN;
    }
    if (obstacle == OBSTACLE_FOREIGN)
        add_foreign(out, attempts, g);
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

static uint64_t explain_gpus(struct buffer *out, const struct attempts *attempts,
                             const struct job *job)
{
    const struct batch *batch = job->batch;
    struct machine_view view;
    uint64_t cause = HASH_SEED;
    const char *separator = ": ";
    bool brief = false;
    machine_view_build(&view, attempts, attempt_of_token(attempts, batch->parent));
    buffer_add_text(out, "waits for ");
    add_demand(out, &job->candidate);
    gpuset_each (g, job->candidate.demand->allowed_gpus) {
        enum obstacle obstacle = sched_obstacle(&view, &job->candidate, g, clock_steady());
        cause = hash_bytes(cause, &obstacle, sizeof obstacle);
        brief |= obstacle == OBSTACLE_MEMORY_NOT_FREED &&
                 attempts->monitor->answered < attempts->accounts.gpus[g].sample_needed;
        buffer_add_text(out, separator);
        add_obstacle(out, attempts, job, &view, g, obstacle);
        separator = "; ";
    }
    machine_view_free(&view);
    return brief ? 0 : cause;
}

/* A job that is being preempted will soon leave room for the jobs of higher priority. */
static void add_preempted(struct buffer *out, const struct attempts *attempts,
                          const struct job *job)
{
    attempts_each (attempt, attempts)
        if (attempt->active.preempted && attempt->active.priority < job->candidate.priority) {
            buffer_printf(out, "; job %s is giving way",
                          job_id_format(attempt->job->record.id).text);
            return;
        }
}

/* The job must be one that the scheduler has seen. */
static uint64_t explain_place(struct buffer *out, const struct attempts *attempts,
                              const struct job *job)
{
    const struct candidate *candidate = &job->candidate;
    const struct demand *demand = candidate->demand;
    switch (candidate->wait) {
    case WAIT_NONE:
        buffer_add_text(out, "waits for the driver to report on the GPUs");
        return 0;
    case WAIT_GPUS:
        return explain_gpus(out, attempts, job);
    case WAIT_CORES:
        buffer_printf(out, "waits for %d free core%s of the %d that it may use, held by ",
                      demand->cores, plural(demand->cores), demand->cpu_quota);
        add_holders(out, attempts, job->batch, 0);
        break;
    case WAIT_HOST_MEM:
        buffer_printf(out, "waits for %s of RAM, held by ", format_size(demand->host_mem).text);
        add_holders(out, attempts, job->batch, 0);
        break;
    case WAIT_RESERVED:
        buffer_printf(out, "waits its turn: the room that it could use is kept for job %s",
                      job_id_format(job_id_of_key(candidate->reserved_for)).text);
        break;
    }
    return candidate->wait;
}

static void add_problem(struct buffer *out, const char *problem)
{
    buffer_printf(out, "waits because berth cannot start jobs: %s; 'berth doctor' may say more",
                  problem);
}

static uint64_t explain_queued(struct buffer *out, const struct attempts *attempts,
                               const struct job *job)
{
    struct batch *batch = job->batch;
    const struct revision *revision = job_revision(job);
    struct job_id blocker;
    size_t start = out->length;
    if (batch_is_busy(batch) || attempts->jobs->loading) {
        buffer_printf(out, "waits for a moment, while the daemon %s",
                      attempts->jobs->loading    ? "reads the queue"
                      : search_is_opening(batch) ? "reads the results so far for its search"
                                                 : "changes many jobs");
        return 0;
    }
    if (!batch->record.ready) {
        const struct dependency *awaited = dependency_awaited(batch);
        buffer_printf(out, "waits for job %s to finish (%s)", job_id_format(awaited->id).text,
                      awaited->any_end ? "--after-any" : "--after");
    } else if (!job->resident &&
               trial_readiness(batch, job->record.id.number, &blocker) != DEPENDENCIES_MET) {
        buffer_printf(out, "waits for job %s to finish (--after-each)",
                      job_id_format(blocker).text);
        return batch->base.request.after_each.batch;
    } else if (revision_is_early(revision)) {
        buffer_printf(out, "waits until %s (--start-at), which is in %s",
                      options_value(revision_options(revision), "start-at"),
                      format_duration(revision->request.start_at - clock_wall()).text);
        return revision->request.start_at;
    } else if (batch->kind == BATCH_EACH && !revision->queued.first) {
        buffer_add_text(out, "is about to join the queue");
        return 0;
    } else if (attempts->jobs->paused && !batch->parent) {
        buffer_add_text(out, "waits because the queue is paused; 'berth resume' starts it again");
    } else if (batch->kind == BATCH_RUN && keepers_storage_problem(attempts->keepers)) {
        add_problem(out, keepers_storage_problem(attempts->keepers));
    } else if (batch->suspended) {
        buffer_add_text(out, "waits because its 'berth run' is suspended; 'fg' continues it");
    } else if (delegation_of_job(attempts->clusters, job->record.id)) {
        return explain_delegated(out, delegation_of_job(attempts->clusters, job->record.id));
    } else if (batch->cluster && revision->group) {
        return explain_undelegated(out, attempts->clusters, job);
    } else if (batch->kind != BATCH_RUN && keepers_problem(attempts->keepers)) {
        add_problem(out, keepers_problem(attempts->keepers));
    } else if (!revision->group) {
        buffer_printf(out, "waits because %d of its batch are running, which is its --max-parallel",
                      batch->base.request.max_parallel);
    } else {
        const struct demand_group *group = revision->group;
        struct job *front[AUTO_LOOKAHEAD];
        size_t count = group_front(group->distant ? lane_head(group) : group, front);
        const struct job *seen = front[0];
        for (size_t i = 0; i < count; i++)
            seen = front[i] == job ? job : seen;
        if (seen != job)
            buffer_printf(out, "is in line behind job %s, which ",
                          job_id_format(seen->record.id).text);
        uint64_t cause = explain_place(out, attempts, seen);
        add_preempted(out, attempts, seen);
        return cause;
    }
    return hash_text(HASH_SEED, out->data + start);
}

static void explain_running(struct buffer *out, const struct attempt *attempt)
{
    const struct active_lease *active = &attempt->active;
    buffer_printf(out, "is running on %s", active->lease.gpus ? "GPU " : "the CPU");
    devices_format(out, attempt->owner->machine->gpus, active->lease.gpus);
    if (attempt->stop_note && attempt_record(attempt)->live.stop != STOP_CANCEL)
        buffer_add_text(out, ", and is being ended to queue again");
    else if (active->ending)
        buffer_add_text(out, ", and is being ended");
    else if (attempt_idle_seconds(attempt) > 0)
        buffer_printf(out, ", but has shown no output, CPU or GPU activity for %s",
                      format_duration(attempt_idle_seconds(attempt)).text);
    else if (active->wanted)
        buffer_printf(out, ", and waits there for room to grow to %s",
                      format_size(active->wanted).text);
    else if (active->forecast.speeds && active->progress.company.level > 1)
        describe_sharing(out, &active->forecast.speeds->mixed, active->progress.company.level);
}

static bool was_pruned(struct jobs *jobs, struct job_id id)
{
    int64_t counts[JOB_STATE_COUNT];
    batch_count(batch_open(jobs, id.batch), id.number, counts);
    return id.number && counts[JOB_PRUNED] > 0;
}

static void explain_failure(struct buffer *out, const struct job *job)
{
    /* Only a job whose dependency failed can have no attempt. */
    const struct attempt_record *record =
        job->record.attempt_count ? job_last_attempt(&job->record) : &(struct attempt_record){0};
    struct job_id blocker;
    if (job->record.reason != REASON_DEPENDENCY && record->message)
        buffer_printf(out, "failed: %s", record->message);
    else if (job->record.reason == REASON_EXIT)
        buffer_printf(out, "failed with exit code %d", (int)record->exit_code.value);
    else if (job->record.reason == REASON_SIGNAL)
        buffer_printf(out, "was killed by signal %d (%s)", (int)record->signal.value,
                      strsignal(record->signal.value));
    else if (job->record.reason != REASON_DEPENDENCY)
        buffer_add_text(out, "was interrupted by a signal from outside berth");
    else if (dependency_has_failed(job->batch, &blocker) ||
             trial_readiness(job->batch, job->record.id.number, &blocker) == DEPENDENCIES_FAILED)
        buffer_printf(
            out, "failed because job %s, which it runs after, %s", job_id_format(blocker).text,
            was_pruned(job->batch->owner, blocker) ? "was stopped early" : "did not finish well");
    else
        buffer_add_text(out, "failed because a job that it runs after did not finish well");
}

static uint64_t explain_state(struct buffer *out, const struct attempts *attempts,
                              const struct job *job)
{
    struct label id = job_id_format(job->record.id);
    const struct attempt *attempt = attempt_of_job(attempts, job->record.id);
    const struct delegation *delegation = delegation_of_job(attempts->clusters, job->record.id);
    buffer_printf(out, "job %s ", id.text);
    switch (job->record.state) {
    case JOB_QUEUED:
        return explain_queued(out, attempts, job);
    case JOB_HELD:
        buffer_printf(out, "is held%s; 'berth release %" PRId64 "' starts it",
                      !job->batch->halted ? ""
                      : halted_for_metric(job->batch)
                          ? ", as the first trials reported no metric to search by"
                          : ", as the first trials all failed at once",
                      job->record.id.batch);
        break;
    case JOB_RUNNING:
        if (delegation)
            explain_delegated(out, delegation);
        else if (attempt)
            explain_running(out, attempt);
        break;
    case JOB_FAILED:
        explain_failure(out, job);
        break;
    default:
        buffer_add_text(out, job->record.state == JOB_DONE ? "is done"
                             : job->record.state == JOB_PRUNED
                                 ? "was stopped early, as it fell behind"
                                 : "was cancelled");
    }
    const struct attempt_record *last = job_last_attempt(&job->record);
    if (last && last->machine && last->host && job_state_is_final(job->record.state))
        buffer_printf(out, " (on %s)", last->host);
    return ~(uint64_t)job->record.state;
}

uint64_t explain_job(struct buffer *out, const struct attempts *attempts, struct batch *batch,
                     int64_t number)
{
    struct job *job = job_open(batch, number);
    uint64_t cause = explain_state(out, attempts, job);
    job_close(job);
    return cause;
}

uint64_t explain_waiting(struct buffer *out, const struct attempts *attempts, struct batch *batch)
{
    enum job_state state = batch->counts[JOB_QUEUED] ? JOB_QUEUED : JOB_HELD;
    return batch->counts[state] ? explain_job(out, attempts, batch, batch_first_in(batch, state))
                                : 0;
}
