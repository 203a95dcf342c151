#include "daemon/views/forecast.h"

#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/attempts/durations.h"
#include "daemon/attempts/machine_view.h"
#include "daemon/jobs/followers.h"
#include "daemon/jobs/queue.h"
#include "sched/forecast.h"

/* Only the front of the queue is looked at, so that a deep queue costs no more than a short one. */
enum { MOST_PER_GROUP = 100, MOST_BATCHES = 500, MOST_JOBS_COUNTED = 250 };

struct prospect {
    struct batch *batch;
    struct workload workload;
    bool stands_for_rest; /* It takes the place of the batches of its group that are left out. */
};

static struct prospect *find_prospect(const struct outlook *outlook, int64_t batch)
{
    return map_get(&outlook->by_batch, batch);
}

static struct batch *find_unfinished(const struct jobs *jobs, int64_t id)
{
    struct batch *batch = map_get(&jobs->batches, id);
    return batch && !batch_is_finished(batch) ? batch : NULL;
}

/* Jobs on other machines, or inside another job, take no room of their own here. */
static bool queues_here(const struct batch *batch)
{
    return !batch->cluster && !batch->parent;
}

static struct prospect *cover(struct outlook *outlook, struct batch *batch)
{
    struct prospect *prospect = find_prospect(outlook, batch->record.id);
    if (!prospect) {
        prospect = xcalloc(1, sizeof *prospect);
        prospect->batch = batch;
        map_put(&outlook->by_batch, batch->record.id, prospect);
        APPEND(outlook->prospects, outlook->count) = prospect;
    }
    return prospect;
}

static void cover_group(struct outlook *outlook, const struct demand_group *group)
{
    size_t count = 0;
    list_each (batch, &group->batches, struct batch, group_link) {
        struct prospect *prospect = cover(outlook, batch);
        prospect->stands_for_rest = ++count > MOST_PER_GROUP || outlook->count > MOST_BATCHES;
        if (prospect->stands_for_rest)
            return;
    }
}

static void cover_successors(struct outlook *outlook, const struct batch *batch)
{
    const struct list *followers = map_get(&batch->owner->followers, batch->record.id);
    if (followers)
        list_each (follower, followers, struct batch, follower_link)
            if (outlook->count < MOST_BATCHES)
                cover(outlook, follower);
    for (size_t i = 0; i < batch->dependent_count && outlook->count < MOST_BATCHES; i++) {
        struct batch *dependent = find_unfinished(batch->owner, batch->dependents[i].batch);
        if (dependent)
            cover(outlook, dependent);
    }
}

static void gather(struct outlook *outlook)
{
    const struct list *groups = &outlook->attempts->jobs->groups;
    outlook->gathered = true;
    if (groups->count > MOST_BATCHES)
        return;
    attempts_each (attempt, outlook->attempts)
        cover(outlook, attempt->job->batch);
    list_each (group, groups, struct demand_group, link)
        cover_group(outlook, group);
    for (size_t i = 0; i < outlook->count; i++)
        cover_successors(outlook, outlook->prospects[i]->batch);
}

/* Returns false if the batch waits for something whose end cannot be told. */
static bool link_dependencies(const struct outlook *outlook, struct prospect *prospect)
{
    const struct batch *batch = prospect->batch;
    struct workload *workload = &prospect->workload;
    for (size_t i = 0; !batch->record.ready && i < batch->request.after_count; i++) {
        struct job_id id = batch->request.after[i].id;
        if (!find_unfinished(batch->owner, id.batch))
            continue;
        const struct prospect *before = find_prospect(outlook, id.batch);
        if (!before || id.number || workload->after_count == MOST_PER_GROUP)
            return false;
        APPEND(workload->after, workload->after_count) = &before->workload;
    }
    return true;
}

static void link_leader(const struct outlook *outlook, struct prospect *prospect)
{
    const struct batch *batch = prospect->batch;
    struct workload *workload = &prospect->workload;
    struct job_id id = batch->request.after_each;
    if (!find_unfinished(batch->owner, id.batch))
        return;
    const struct prospect *leader = find_prospect(outlook, id.batch);
    workload->following = workload->ready - batch->queued.count;
    workload->ready = batch->queued.count;
    workload->leader = leader && !id.number ? &leader->workload : NULL;
}

static struct candidate next_candidate(struct batch *batch)
{
    const struct job *first = list_item(batch->queued.first, struct job, queued_link);
    struct candidate next = first ? first->candidate : (struct candidate){0};
    next.demand = &batch->demand;
    next.priority = batch->request.priority;
    next.time_limit = batch->request.timeout;
    next.submit_order = job_id_key((struct job_id){batch->record.id});
    next.place = follower_place(batch);
    next.demand_group = batch->group ? batch->group->key : group_key(batch);
    return next;
}

static void describe_workload(const struct outlook *outlook, struct prospect *prospect)
{
    struct batch *batch = prospect->batch;
    struct workload *workload = &prospect->workload;
    *workload = (struct workload){
        .next = next_candidate(batch),
        .run_times = attempts_run_times(outlook->attempts, batch),
        .max_parallel = batch->request.max_parallel,
    };
    if (queues_here(batch) && !batch->owner->paused && !batch->suspended &&
        link_dependencies(outlook, prospect))
        workload->ready = batch->counts[JOB_QUEUED];
    if (batch->kind == BATCH_EACH && workload->ready > 0)
        link_leader(outlook, prospect);
    workload->incomplete =
        !queues_here(batch) ||
        workload->ready + workload->following < job_count_in(batch->counts, JOB_STATES_WAITING);
    if (prospect->stands_for_rest) {
        workload->run_times = NULL;
        workload->ready = INT32_MAX;
        workload->max_parallel = 0;
    }
}

static int compare_prospects(const void *left, const void *right)
{
    int64_t a = (*(struct prospect *const *)left)->batch->record.id,
            b = (*(struct prospect *const *)right)->batch->record.id;
    return (a > b) - (a < b);
}

static void play(struct outlook *outlook)
{
    struct machine_view view;
    machine_view_build(&view, outlook->attempts, NULL);
    struct workload **workloads = xcalloc(outlook->count, sizeof *workloads);
    struct workload **owners = xcalloc(view.lease_count, sizeof *owners);
    qsort(outlook->prospects, outlook->count, sizeof *outlook->prospects, compare_prospects);
    for (size_t i = 0; i < outlook->count; i++) {
        describe_workload(outlook, outlook->prospects[i]);
        workloads[i] = &outlook->prospects[i]->workload;
    }
    for (size_t i = 0; i < view.lease_count; i++)
        owners[i] = &cover(outlook, attempt_of_lease(view.leases[i])->job->batch)->workload;
    sched_forecast(&view, owners, workloads, outlook->count, clock_steady());
    outlook->played = true;
    free(owners);
    free(workloads);
    machine_view_free(&view);
}

/* Returns NULL if the outlook does not reach the batch. */
static const struct workload *forecast_for(struct outlook *outlook, const struct batch *batch)
{
    if (batch_is_finished(batch) || !queues_here(batch))
        return NULL;
    if (!outlook->gathered)
        gather(outlook);
    const struct prospect *prospect = find_prospect(outlook, batch->record.id);
    if (!prospect || prospect->stands_for_rest)
        return NULL;
    if (!outlook->played)
        play(outlook);
    return &prospect->workload;
}

/* Returns how many of the batch's queued jobs go before this one, or -1 if it is not among them. */
static int64_t count_ahead(const struct batch *batch, int64_t number)
{
    int64_t queued = batch->counts[JOB_QUEUED], ahead = 0;
    const struct job *resident = map_get(&batch->resident, number);
    if (!resident && (batch->record.rest != JOB_QUEUED || batch->kind == BATCH_EACH))
        return -1;
    if (number > batch->last_row && batch->kind != BATCH_EACH)
        return queued - 1 - (batch->record.size - number);
    list_each (job, &batch->queued, struct job, queued_link) {
        if (job->record.id.number >= number)
            break;
        if (++ahead > MOST_JOBS_COUNTED)
            return -1;
    }
    return MIN(ahead + MAX(number - batch->cursor, 0), queued - 1);
}

static bool is_queued(struct batch *batch, int64_t number)
{
    int64_t counts[JOB_STATE_COUNT];
    if (batch->counts[JOB_QUEUED] == 0)
        return false;
    if (number > 0 && number > batch->last_row)
        return batch->record.rest == JOB_QUEUED;
    batch_count(batch, number, counts);
    return counts[JOB_QUEUED] > 0;
}

static double start_of(struct outlook *outlook, struct batch *batch, int64_t number)
{
    const struct workload *workload =
        is_queued(batch, number) ? forecast_for(outlook, batch) : NULL;
    int64_t ahead = workload && number ? count_ahead(batch, number) : 0;
    return workload && ahead >= 0 ? workload_start(workload, ahead) : INFINITY;
}

static double end_of(struct outlook *outlook, struct batch *batch, int64_t number)
{
    const struct attempts *attempts = outlook->attempts;
    const struct attempt *attempt =
        attempt_of_job(attempts, (struct job_id){batch->record.id, number});
    if (attempt)
        return expected_end(&attempt->active, attempts_run_times(attempts, batch), clock_steady());
    if (!number) {
        const struct workload *workload = forecast_for(outlook, batch);
        return workload ? workload->end : INFINITY;
    }
    double start =
        attempts_run_times(attempts, batch) ? start_of(outlook, batch, number) : INFINITY;
    return isfinite(start) ? start + forecast_for(outlook, batch)->job_seconds : INFINITY;
}

/* A forecast has no use for fractions of a second, which are slow to print. */
static json_t *unix_time(double steady)
{
    return isfinite(steady) ? json_integer(llround(clock_wall() + (steady - clock_steady())))
                            : NULL;
}

json_t *outlook_start(struct outlook *outlook, struct batch *batch, int64_t number)
{
    return unix_time(start_of(outlook, batch, number));
}

json_t *outlook_end(struct outlook *outlook, struct batch *batch, int64_t number)
{
    return unix_time(end_of(outlook, batch, number));
}

void outlook_free(struct outlook *outlook)
{
    for (size_t i = 0; i < outlook->count; i++) {
        workload_free(&outlook->prospects[i]->workload);
        free(outlook->prospects[i]->workload.after);
        free(outlook->prospects[i]);
    }
    free(outlook->prospects);
    map_free(&outlook->by_batch);
}
