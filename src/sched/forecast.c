#include "sched/forecast.h"

#include <math.h>

#include "base/alloc.h"
#include "base/list.h"
#include "sched/preempt.h"

/*
 * A decision costs one unit for each workload and each running job, and more for each candidate.
 * The limit is some milliseconds of work.
 */
#define CANDIDATE_EFFORT 50
#define MOST_EFFORT 1000000

/* The queue is steady after so many starts, and one for each running job, with no other change. */
#define STEADY_STARTS 48

/* A job that is being passed will reserve room in the end, so that stretch is not yet steady. */
#define MOST_PASSES 256

/* A reservation beside a job that has just started lapses by then, though no job ends. */
#define LAPSE_SECONDS 61

/* What has become of a workload. */
struct flow {
    struct workload *workload;
    struct candidate next;
    struct demand demand;
    int64_t ready, following, started;
    int running;
    int level;   /* How many of its auto jobs share a GPU. */
    double busy; /* The time that its jobs have run in this stretch, added up. */
    bool cycles; /* It has started a job in this stretch. */
    struct link link;
};

struct run {
    struct active_lease active;
    struct flow *flow;
    double end;
};

struct play {
    struct machine_view view; /* Each of its leases is that of a struct run. */
    struct list flows;
    struct candidate **candidates;
    double now;
    size_t effort;

    /* A stretch is a time in which no workload has begun or run out of queued jobs. */
    double stretch_began;
    size_t stretch_starts;
};

static struct run *run_at(const struct play *play, size_t index)
{
    return (struct run *)play->view.leases[index];
}

/* Auto jobs are played as equal shares, as many to a GPU as it has now. */
static void begin_flow(struct flow *flow, struct workload *workload,
                       const struct machine_view *view, struct workload *const *owners, double now)
{
    const struct active_lease **leases = NULL;
    size_t count = 0;
    for (size_t i = 0; i < view->lease_count; i++)
        if (owners[i] == workload)
            APPEND(leases, count) = view->leases[i];
    struct pace pace =
        expected_pace(leases, count, workload->run_times, workload->next.time_limit, now);
    *flow = (struct flow){workload,        workload->next,      *workload->next.demand,
                          workload->ready, workload->following, .level = pace.level};
    if (flow->demand.kind == LEASE_AUTO) {
        flow->demand.kind = LEASE_SHARE;
        flow->demand.fraction = 1.0 / flow->level;
    }
    flow->next.demand = &flow->demand;
    flow->next.queued = 0;
    workload->end = INFINITY;
    workload->job_seconds = pace.seconds;
    free(leases);
}

static void add_run(struct play *play, struct flow *flow, struct active_lease active, double end)
{
    struct run *run = xcalloc(1, sizeof *run);
    *run = (struct run){active, flow, end};
    run->active.preemptible = flow->workload->preemptible;
    run->active.priority = flow->next.priority;
    APPEND(play->view.leases, play->view.lease_count) = &run->active;
    flow->running++;
}

static void adopt_run(struct play *play, struct flow *flow, const struct active_lease *real)
{
    struct active_lease active = {real->lease, real->submit_order, real->demand_group,
                                  real->started};
    if (real->lease.kind == LEASE_AUTO) {
        active.lease.kind = LEASE_SHARE;
        gpuset_each (g, real->lease.gpus)
            active.lease.bytes = sched_ceiling(&play->view.states[g]) / flow->level / MIB * MIB;
    }
    active.ending = real->runs_again;
    flow->ready += real->runs_again;
    add_run(play, flow, active, expected_end(real, flow->workload->run_times, play->now));
}

static void begin_stretch(struct play *play)
{
    play->stretch_began = play->now;
    play->stretch_starts = 0;
    list_each (flow, &play->flows, struct flow, link) {
        flow->busy = 0;
        flow->cycles = false;
    }
}

static int64_t queued_in(const struct flow *flow)
{
    return flow->ready + flow->following;
}

static bool is_at_limit(const struct play *play, const struct flow *flow)
{
    const struct workload *workload = flow->workload;
    int running = 0;
    if (!workload->max_parallel)
        return false;
    list_each (other, &play->flows, struct flow, link)
        if (other == flow || (workload->batch && other->workload->batch == workload->batch))
            running += other->running;
    return running >= workload->max_parallel;
}

static bool could_start(const struct play *play, const struct flow *flow)
{
    const struct workload *workload = flow->workload;
    if (flow->ready == 0 || workload->not_before > play->now || is_at_limit(play, flow))
        return false;
    for (size_t i = 0; i < workload->after_count; i++)
        if (workload->after[i]->end > play->now)
            return false;
    return true;
}

/* As in the real queue, only the first job of each demand group is a candidate. */
static size_t gather_candidates(struct play *play)
{
    size_t count = 0;
    list_each (flow, &play->flows, struct flow, link) {
        bool first = could_start(play, flow);
        for (size_t i = 0; first && i < count; i++)
            first = play->candidates[i]->demand_group != flow->next.demand_group;
        if (first)
            play->candidates[count++] = &flow->next;
    }
    return count;
}

static void note_starts(struct flow *flow, int64_t count, double time)
{
    struct workload *workload = flow->workload;
    flow->ready -= count;
    flow->started += count;
    APPEND(workload->milestones, workload->milestone_count) =
        (struct milestone){flow->started, time};
}

static void start_job(struct play *play, struct flow *flow, const struct lease *lease)
{
    add_run(play, flow, sched_admit(&flow->next, lease, play->now),
            play->now + flow->workload->job_seconds);
    note_starts(flow, 1, play->now);
    flow->next.since = flow->next.yields_until = flow->next.passed = 0;
    flow->cycles = isfinite(flow->workload->job_seconds);
    play->stretch_starts++;
    if (flow->started == 1 || queued_in(flow) == 0)
        begin_stretch(play);
}

/* A job that gives way is supposed to end at once, and to begin afresh. Returns whether any did. */
static bool preempt(struct play *play, size_t count)
{
    struct preemption *all = NULL;
    size_t victims = sched_preempt(&play->view, play->candidates, count, play->now, &all);
    for (size_t i = 0; i < victims; i++) {
        struct run *run = (struct run *)all[i].victim;
        run->end = play->now;
        run->active.ending = true;
        run->flow->ready++;
    }
    free(all);
    play->effort += victims * play->view.lease_count * CANDIDATE_EFFORT;
    return victims > 0;
}

/* Starts every job that can start now. Returns whether another is kept out by a reservation. */
static bool start_jobs(struct play *play)
{
    for (;;) {
        struct lease lease;
        size_t count = gather_candidates(play);
        struct candidate *chosen =
            sched_place(&play->view, play->candidates, count, play->now, &lease);
        play->effort += play->flows.count + play->view.lease_count + (count + 1) * CANDIDATE_EFFORT;
        if (chosen) {
            start_job(play, (struct flow *)((char *)chosen - offsetof(struct flow, next)), &lease);
            continue;
        }
        if (preempt(play, count))
            begin_stretch(play);
        while (count > 0 && play->candidates[count - 1]->wait != WAIT_RESERVED)
            count--;
        return count > 0;
    }
}

static void release_followers(struct play *play, const struct flow *leader, int64_t ended)
{
    list_each (flow, &play->flows, struct flow, link)
        if (flow->workload->leader == leader->workload) {
            int64_t released = MIN(ended, flow->following);
            flow->following -= released;
            flow->ready += released;
        }
}

static void end_job(struct play *play, struct flow *flow, bool runs_again)
{
    if (--flow->running == 0 && queued_in(flow) == 0 && !flow->workload->incomplete)
        flow->workload->end = play->now;
    release_followers(play, flow, !runs_again);
}

static void advance_to(struct play *play, double time)
{
    list_each (flow, &play->flows, struct flow, link)
        flow->busy += flow->running * (time - play->now);
    play->now = time;
    size_t kept = 0;
    for (size_t i = 0; i < play->view.lease_count; i++) {
        struct run *run = run_at(play, i);
        if (run->end > time) {
            play->view.leases[kept++] = &run->active;
        } else {
            end_job(play, run->flow, run->active.ending);
            free(run);
        }
    }
    play->view.lease_count = kept;
}

/* Returns how many jobs a second the workload has got through in this stretch. */
static double rate_of(const struct play *play, const struct flow *flow)
{
    return flow->busy / (play->now - play->stretch_began) / flow->workload->job_seconds;
}

/* Returns for how long the queue will go on as it has in this stretch, or 0 if that is unclear. */
static double steady_seconds(const struct play *play)
{
    if (play->stretch_starts < STEADY_STARTS + play->view.lease_count ||
        play->now <= play->stretch_began)
        return 0;
    double seconds = INFINITY;
    list_each (flow, &play->flows, struct flow, link) {
        /* Its last round is left to be played. */
        if (flow->cycles && flow->busy > 0)
            seconds = MIN(seconds, minus(queued_in(flow), flow->running + 1) / rate_of(play, flow));
        else if (flow->workload->not_before > play->now)
            seconds = MIN(seconds, flow->workload->not_before - play->now);
        else if (flow->next.passed > 0 && flow->next.passed < MOST_PASSES)
            return 0;
    }
    for (size_t i = 0; i < play->view.lease_count; i++)
        if (!run_at(play, i)->flow->cycles)
            seconds = MIN(seconds, run_at(play, i)->end - play->now);
    return isfinite(seconds) ? seconds : 0;
}

/* Moves on in one step, as if each workload that is starting jobs had kept up its rate. */
static void skip_steady_stretch(struct play *play)
{
    double seconds = steady_seconds(play);
    if (seconds <= 0)
        return;
    list_each (flow, &play->flows, struct flow, link) {
        int64_t count = flow->cycles ? llround(seconds * rate_of(play, flow)) : 0;
        count = MIN(count, flow->ready);
        if (count > 0) {
            note_starts(flow, count, play->now + seconds);
            release_followers(play, flow, count);
        }
    }
    for (size_t i = 0; i < play->view.lease_count; i++)
        if (run_at(play, i)->flow->cycles) {
            run_at(play, i)->active.started += seconds;
            run_at(play, i)->end += seconds;
        }
    play->now += seconds;
    begin_stretch(play);
}

static double next_event(const struct play *play)
{
    double time = INFINITY;
    for (size_t i = 0; i < play->view.lease_count; i++)
        time = MIN(time, run_at(play, i)->end);
    list_each (flow, &play->flows, struct flow, link)
        if (flow->workload->not_before > play->now)
            time = MIN(time, flow->workload->not_before);
    return time;
}

static void play_out(struct play *play)
{
    for (bool lapsed = false; play->effort < MOST_EFFORT;) {
        bool reserved = start_jobs(play);
        skip_steady_stretch(play);
        double time = next_event(play);
        lapsed = reserved && !lapsed && time > play->now + LAPSE_SECONDS;
        if (!lapsed && isinf(time))
            return;
        advance_to(play, lapsed ? play->now + LAPSE_SECONDS : time);
    }
}

void sched_forecast(const struct machine_view *view, struct workload *const *owners,
                    struct workload *const *workloads, size_t count, double now)
{
    struct flow *flows = xcalloc(count, sizeof *flows);
    struct play play = {*view, .candidates = xcalloc(count, sizeof *play.candidates), .now = now};
    play.view.leases = NULL;
    play.view.lease_count = 0;
    for (int g = 0; g < MAX_GPUS; g++)
        if (play.view.states[g].status == GPU_CLEARING)
            play.view.states[g].status = GPU_OPEN;
    for (size_t i = 0; i < count; i++) {
        begin_flow(&flows[i], workloads[i], view, owners, now);
        list_append(&play.flows, &flows[i].link);
    }
    for (size_t i = 0; i < view->lease_count; i++)
        list_each (flow, &play.flows, struct flow, link)
            if (flow->workload == owners[i])
                adopt_run(&play, flow, view->leases[i]);

    begin_stretch(&play);
    play_out(&play);

    for (size_t i = 0; i < play.view.lease_count; i++)
        free(run_at(&play, i));
    free(play.view.leases);
    free(play.candidates);
    free(flows);
}

double workload_start(const struct workload *workload, int64_t ahead)
{
    for (size_t i = 0; i < workload->milestone_count; i++) {
        struct milestone to = workload->milestones[i], from = workload->milestones[i - (i > 0)];
        if (ahead + 1 == to.started)
            return to.time;
        if (ahead < to.started) /* It starts in a stretch that was skipped. */
            return from.time +
                   (to.time - from.time) * (ahead + 1 - from.started) / (to.started - from.started);
    }
    return INFINITY;
}

void workload_free(struct workload *workload)
{
    free(workload->milestones);
}
