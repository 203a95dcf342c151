#include "daemon/views/forecast.h"

#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/attempts/durations.h"
#include "daemon/attempts/machine_view.h"
#include "daemon/jobs/followers.h"
#include "daemon/jobs/queue.h"
#include "daemon/views/views.h"
#include "sched/forecast.h"

/* Only the front of the queue is looked at, so that a deep queue costs no more than a short one. */
enum { MOST_PER_GROUP = 100, MOST_BATCHES = 500, MOST_JOBS_COUNTED = 250 };

struct prospect {
    struct revision *revision;
    struct workload workload;
    bool stands_for_rest; /* It takes the place of the revisions of its group that are left out. */
};

static struct prospect *find_prospect(const struct outlook *outlook,
                                      const struct revision *revision)
{
    return map_get(&outlook->by_revision, revision_key(revision));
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

static struct prospect *cover(struct outlook *outlook, struct revision *revision)
{
    struct prospect *prospect = find_prospect(outlook, revision);
    if (!prospect) {
        prospect = xcalloc(1, sizeof *prospect);
        prospect->revision = revision;
        map_put(&outlook->by_revision, revision_key(revision), prospect);
        APPEND(outlook->prospects, outlook->count) = prospect;
    }
    return prospect;
}

static void cover_group(struct outlook *outlook, const struct demand_group *group)
{
    size_t count = 0;
    group_each (revision, group) {
        struct prospect *prospect = cover(outlook, revision);
        prospect->stands_for_rest = ++count > MOST_PER_GROUP || outlook->count > MOST_BATCHES;
        if (prospect->stands_for_rest)
            return;
    }
}

/* The jobs that wait for their trials are counted with the revision of the jobs without a row. */
static int64_t count_following(const struct revision *revision)
{
    struct batch *batch = revision->batch;
    return batch->kind == BATCH_EACH && revision->number == batch->record.rest_revision
               ? batch->counts[JOB_QUEUED] - (int64_t)batch_count_resident_queued(batch)
               : 0;
}

static bool has_queued_jobs(const struct revision *revision)
{
    return revision_queued(revision) + count_following(revision) > 0;
}

static void cover_queued(struct outlook *outlook, struct batch *batch)
{
    revisions_each (revision, batch)
        if (outlook->count < MOST_BATCHES && has_queued_jobs(revision))
            cover(outlook, revision);
}

static void cover_related(struct outlook *outlook, struct batch *batch)
{
    const struct list *followers = map_get(&batch->owner->followers, batch->record.id);
    cover_queued(outlook, batch);
    if (followers)
        list_each (follower, followers, struct batch, follower_link)
            cover_queued(outlook, follower);
    for (size_t i = 0; i < batch->dependents.count && outlook->count < MOST_BATCHES; i++) {
        struct batch *dependent = find_unfinished(batch->owner, batch->dependents.all[i].batch);
        if (dependent)
            cover_queued(outlook, dependent);
    }
}

static void gather(struct outlook *outlook)
{
    const struct jobs *jobs = outlook->attempts->jobs;
    outlook->gathered = true;
    if (jobs->loading ||
        jobs->groups.count + jobs->distant_groups.count + jobs->alarms.count > MOST_BATCHES)
        return;
    attempts_each (attempt, outlook->attempts)
        cover(outlook, job_revision(attempt->job));
    list_each (group, &jobs->groups, struct demand_group, link)
        cover_group(outlook, group);
    list_each (group, &jobs->distant_groups, struct demand_group, link)
        cover_group(outlook, group);
    list_each (alarm, &jobs->alarms, struct alarm, link)
        cover(outlook, alarm->revision);
    for (size_t i = 0; i < outlook->count && outlook->count < MOST_BATCHES; i++)
        cover_related(outlook, outlook->prospects[i]->revision->batch);
}

/* Lists the workloads of a batch. Returns false unless they have all of its active jobs. */
static bool add_workloads(const struct outlook *outlook, struct batch *batch,
                          const struct workload ***all, size_t *count)
{
    size_t before = *count;
    revisions_each (revision, batch) {
        const struct prospect *prospect = find_prospect(outlook, revision);
        if (prospect ? prospect->stands_for_rest : has_queued_jobs(revision))
            return false;
        if (prospect)
            APPEND(*all, *count) = &prospect->workload;
    }
    return *count > before;
}

/* Returns false if the batch waits for something whose end cannot be told. */
static bool link_dependencies(const struct outlook *outlook, struct prospect *prospect)
{
    const struct batch *batch = prospect->revision->batch;
    struct workload *workload = &prospect->workload;
    for (size_t i = 0; !batch->record.ready && i < batch->base.request.after_count; i++) {
        struct job_id id = batch->base.request.after[i].id;
        struct batch *before = find_unfinished(batch->owner, id.batch);
        if (before && (id.number || workload->after_count >= MOST_PER_GROUP ||
                       !add_workloads(outlook, before, &workload->after, &workload->after_count)))
            return false;
    }
    return true;
}

static void link_leader(const struct outlook *outlook, struct prospect *prospect)
{
    const struct batch *batch = prospect->revision->batch;
    struct workload *workload = &prospect->workload;
    struct batch *leader = find_unfinished(batch->owner, batch->base.request.after_each.batch);
    const struct workload **all = NULL;
    size_t count = 0;
    *(leader ? &workload->following : &workload->ready) += count_following(prospect->revision);
    if (leader && !batch->base.request.after_each.number &&
        add_workloads(outlook, leader, &all, &count) && count == 1)
        workload->leader = all[0];
    free(all);
}

static struct candidate next_candidate(const struct revision *revision)
{
    const struct job *first = list_item(revision->queued.first, struct job, queued_link);
    struct candidate next = first ? first->candidate : (struct candidate){0};
    next.demand = &revision->demand;
    next.priority = revision->request.priority;
    next.time_limit = revision->request.timeout;
    next.submit_order =
        first ? next.submit_order : job_id_key((struct job_id){revision->batch->record.id});
    next.batch = 0; /* The forecast applies --max-parallel itself. */
    next.place = follower_place(revision->batch);
    next.demand_group = revision->group ? revision->group->key : group_key(revision);
    return next;
}

static void describe_workload(const struct outlook *outlook, struct prospect *prospect)
{
    const struct revision *revision = prospect->revision;
    struct batch *batch = revision->batch;
    struct workload *workload = &prospect->workload;
    *workload = (struct workload){
        .next = next_candidate(revision),
        .run_times = attempts_run_times(outlook->attempts, batch),
        .max_parallel = batch->base.request.max_parallel,
        .batch = batch->record.id,
        .not_before = revision_is_early(revision)
                          ? clock_steady() + revision->request.start_at - clock_wall()
                          : 0,
        .preemptible = revision->request.preemptible,
    };
    bool may_start = queues_here(batch) && !batch->owner->paused && !batch->suspended &&
                     !keepers_storage_problem(outlook->attempts->keepers) &&
                     link_dependencies(outlook, prospect);
    if (may_start) {
        workload->ready = revision_queued(revision);
        link_leader(outlook, prospect);
    }
    workload->incomplete = !queues_here(batch) || batch->counts[JOB_HELD] > 0 ||
                           (!may_start && has_queued_jobs(revision));
    if (prospect->stands_for_rest) {
        workload->run_times = NULL;
        workload->ready = INT32_MAX;
        workload->max_parallel = 0;
    }
}

static int compare_prospects(const void *left, const void *right)
{
    int64_t a = revision_key((*(struct prospect *const *)left)->revision),
            b = revision_key((*(struct prospect *const *)right)->revision);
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
        owners[i] = &cover(outlook, job_revision(attempt_of_lease(view.leases[i])->job))->workload;
    sched_forecast(&view, owners, workloads, outlook->count, clock_steady());
    outlook->played = true;
    free(owners);
    free(workloads);
    machine_view_free(&view);
}

/* Plays the queue forward, unless that is done or would say nothing of the batch. */
static bool look_ahead(struct outlook *outlook, struct batch *batch)
{
    if (batch_is_finished(batch) || !queues_here(batch))
        return false;
    if (!outlook->gathered)
        gather(outlook);
    bool covered = false;
    revisions_each (revision, batch)
        covered |= find_prospect(outlook, revision) != NULL;
    if (covered && !outlook->played)
        play(outlook);
    return covered;
}

/* Returns how many queued jobs of its revision go before a queued job, or -1 if that is unknown. */
static int64_t count_ahead(const struct job *job)
{
    const struct batch *batch = job->batch;
    const struct revision *revision = job_revision(job);
    int64_t number = job->record.id.number, queued = revision_queued(revision), ahead = 0;
    if (!job->resident && batch->kind == BATCH_EACH)
        return -1;
    if (number > batch->last_row && !batch->record.lone)
        return queued - 1 - (batch->record.size - number);
    list_each (other, &revision->queued, struct job, queued_link) {
        if (other->record.id.number >= number)
            break;
        if (++ahead > MOST_JOBS_COUNTED)
            return -1;
    }
    bool has_rest = revision->number == batch->record.rest_revision && batch->kind != BATCH_EACH;
    return MIN(ahead + (has_rest ? MAX(number - batch->cursor, 0) : 0), queued - 1);
}

/* Returns when a queued job should start, or with `to_end` when it should end. */
static double forecast_job(struct outlook *outlook, struct batch *batch, int64_t number,
                           bool to_end)
{
    if (batch->counts[JOB_QUEUED] == 0 || !look_ahead(outlook, batch))
        return INFINITY;
    struct job *job = job_open(batch, number);
    const struct prospect *prospect = find_prospect(outlook, job_revision(job));
    bool known = job->record.state == JOB_QUEUED && prospect && !prospect->stands_for_rest;
    int64_t ahead = known ? count_ahead(job) : -1;
    job_close(job);
    return ahead < 0 ? INFINITY
                     : workload_start(&prospect->workload, ahead) +
                           (to_end ? prospect->workload.job_seconds : 0);
}

static double start_of_batch(struct outlook *outlook, struct batch *batch)
{
    double start = INFINITY;
    if (batch->counts[JOB_QUEUED] > 0 && look_ahead(outlook, batch))
        revisions_each (revision, batch) {
            const struct prospect *prospect = find_prospect(outlook, revision);
            if (prospect && !prospect->stands_for_rest)
                start = MIN(start, workload_start(&prospect->workload, 0));
        }
    return start;
}

static double end_of_batch(struct outlook *outlook, struct batch *batch)
{
    const struct workload **all = NULL;
    size_t count = 0;
    double end =
        look_ahead(outlook, batch) && add_workloads(outlook, batch, &all, &count) ? 0 : INFINITY;
    for (size_t i = 0; i < count; i++)
        end = MAX(end, all[i]->end);
    free(all);
    return end;
}

static double end_of(struct outlook *outlook, struct batch *batch, int64_t number)
{
    const struct attempts *attempts = outlook->attempts;
    const struct attempt *attempt =
        attempt_of_job(attempts, (struct job_id){batch->record.id, number});
    if (attempt && !attempt->active.runs_again)
        return expected_end(&attempt->active, attempts_run_times(attempts, batch), clock_steady());
    if (!number)
        return end_of_batch(outlook, batch);
    return attempts_run_times(attempts, batch) ? forecast_job(outlook, batch, number, true)
                                               : INFINITY;
}

/* A forecast has no use for fractions of a second, which are slow to print. */
static json_t *unix_time(double steady)
{
    return isfinite(steady) ? json_integer(llround(clock_wall() + (steady - clock_steady())))
                            : NULL;
}

json_t *outlook_start(struct outlook *outlook, struct batch *batch, int64_t number)
{
    return unix_time(number ? forecast_job(outlook, batch, number, false)
                            : start_of_batch(outlook, batch));
}

json_t *outlook_end(struct outlook *outlook, struct batch *batch, int64_t number)
{
    return unix_time(end_of(outlook, batch, number));
}

json_t *view_with_end(struct outlook *outlook, struct batch *batch, int64_t number)
{
    json_t *view = number || batch->record.lone ? view_job(outlook->attempts, batch, number)
                                                : view_batch(batch);
    put(view, "expected_end", outlook_end(outlook, batch, number));
    return view;
}

void outlook_free(struct outlook *outlook)
{
    for (size_t i = 0; i < outlook->count; i++) {
        workload_free(&outlook->prospects[i]->workload);
        free(outlook->prospects[i]->workload.after);
        free(outlook->prospects[i]);
    }
    free(outlook->prospects);
    map_free(&outlook->by_revision);
}
