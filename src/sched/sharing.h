/*
 * Follows what sharing a GPU does to the speed of jobs. A job is measured if its forecast has
 * speeds. packing.h adds measured jobs to a GPU in steps, for as long as their combined speed
 * rises, and relief.h undoes a step that loses.
 */
#pragma once

#include "sched/sched.h"

/* Brings the progress of every auto job in the view up to now. Note the new marks first. */
void sched_follow_progress(const struct machine_view *view, double now);

/* What sharing did to an attempt. */
struct sharing_result {
    bool may_have_slowed; /* It shared its GPU, and was not shown to have kept its speed. */
    bool measured;        /* `seconds_alone` rests on measured speeds, and not on a guess. */
    double seconds_alone; /* How long its work would have taken alone. */
    double gpu_seconds;   /* See struct progress. */
};

/*
 * Covers the time up to the last update of the job's progress. The times are 0 unless the job is
 * measured, and was followed from its start.
 */
struct sharing_result sched_sharing_result(const struct active_lease *active);

/*
 * Fills in what the length of an ended attempt teaches, or returns false if it teaches nothing. An
 * attempt that has not `finished` ran out of time. Its job is taken to need the whole limit, until
 * a later attempt replaces the record.
 */
bool sched_duration_record(const struct active_lease *active, bool finished,
                           struct speed_record *record);

/* Returns the curve that applies to a measured job that is on a GPU, or would join it. */
const struct speed_curve *sched_curve_on(const struct machine_view *view,
                                         const struct speeds *speeds, int g);

/*
 * Returns a measured job's expected speed at a level, as a part of its speed alone. Where that has
 * not been measured, it goes by the job's load.
 */
double expected_speed(const struct forecast *forecast, const struct speed_curve *curve, int level);

/* Returns how long the rest of a measured job's work is expected to take alone. */
double work_left(const struct active_lease *active);
