/*
 * Forecasts when jobs will start and end, by playing the queue forward through sched_place(). It
 * supposes that nothing else changes: no job is submitted, foreign processes stay, and a job of
 * unknown length keeps its room. A time for which there are no grounds is INFINITY.
 *
 * The cost is bounded whatever the number of jobs, because steady stretches are skipped.
 */
#pragma once

#include "sched/run_times.h"

/* By `time`, this many of a workload's queued jobs have started. */
struct milestone {
    int64_t started;
    double time;
};

/* The unfinished jobs of one batch that have the same options. */
struct workload {
    struct candidate next; /* Its first queued job. The others differ only in their turn. */
    const struct run_times *run_times; /* NULL if none of its kind has ended. */
    int64_t ready;                     /* The queued jobs that lack only room, or `after`. */
    int64_t following;                 /* Those that each wait for one job of `leader` to end. */
    int max_parallel;                  /* 0 means no limit. */
    int64_t batch;     /* Workloads with the same one, if not 0, share that limit. */
    double not_before; /* No job starts before this time. */
    bool preemptible;
    const struct workload *leader;
    const struct workload **after; /* These must end before it starts. The caller frees the list. */
    size_t after_count;
    bool incomplete; /* It has other jobs, such as held ones, that will not start by themselves. */

    /* sched_forecast() sets the remaining members. */
    double end;
    double job_seconds; /* How long each queued job is expected to take. */
    struct milestone *milestones;
    size_t milestone_count;
};

/* `owners` has the workload of each of the view's leases. Workloads come in order of submission. */
void sched_forecast(const struct machine_view *view, struct workload *const *owners,
                    struct workload *const *workloads, size_t count, double now);

/* Returns when a workload's queued job starts, given how many of them are `ahead` of it. */
double workload_start(const struct workload *workload, int64_t ahead);

/* Frees what sched_forecast() has allocated. */
void workload_free(struct workload *workload);
