/*
 * Measures how fast one auto job works at each level of sharing. The level is the number of auto
 * jobs that are working on its GPU, itself included.
 *
 * Each signal of progress is cut into windows of time in which the level stayed the same. The
 * job's rate at a level is the median of its windows there, so a pause for validation or a
 * checkpoint does not move it.
 */
#pragma once

#include "sched/speed_model.h"

enum { WINDOWS_KEPT = 32 };

/* A signal had reached `count` at the time `at`. */
struct progress_mark {
    double count, at;
};

/* Follows one signal. A stay is a run of windows at one level. */
struct meter {
    struct progress_mark first, latest, window_start;
    int marks;
    double gap, longest_gap, squared_gaps; /* A gap is the time from one mark to the next. */

    int level, windows; /* These describe the present stay. */
    int clean_windows;  /* How many of those had no starting job beside them. */
    float log_rates[WINDOWS_KEPT];

    struct speed_record record; /* The earlier stays that the present one is compared with. */
    bool changed;
};

/* What else is on a job's GPU. */
struct company {
    int leases;      /* All the leases there, the job's own included. */
    int level;       /* The job itself, and the other measured jobs that are working. */
    bool starting;   /* A measured job there is not working, as when it loads data. */
    bool mixed;      /* A measured job there runs another command. */
    bool unmeasured; /* A job there has no speed model, as with a fixed share. */
};

/* A zeroed struct is ready once progress_begin() has been called. */
struct progress {
    double started, updated_at;
    /* When it first took memory beyond its context, or 0. The caller sets this. */
    double allocated_at;
    bool whole; /* It was followed from its start, and not taken over from an earlier daemon. */
    struct meter meters[SIGNAL_DURATION];
    struct company company;
    double level_since;

    double seconds_at[MAX_LEVEL + 1]; /* Index 0 has the time before its first signal. */
    double gpu_seconds;               /* Its time, divided by the number of leases on its GPU. */
    bool shared, mixed, unmeasured;   /* The last two say whether its company was ever so. */

    /* Its part of the GPU's utilisation, in percent, over the time in which that was known. */
    double load, load_seconds;
    bool saw_idle_gpu;
};

/* `started` is earlier than `now` for a job that an earlier daemon started. */
void progress_begin(struct progress *progress, uint64_t job_key, double started, double now);

/* Notes a signal's newest count. progress_advance() then uses it. */
void progress_note(struct progress *progress, enum progress_signal signal,
                   struct progress_mark mark);

/* Returns whether the job has given any signal. */
bool progress_has_signal(const struct progress *progress);

/* Returns whether the job has given a signal recently, by its own standards. */
bool progress_is_working(const struct progress *progress, double now);

/* Returns when the job last repeated a signal, or 0 if it never has. */
double progress_last_signal(const struct progress *progress);

/* Returns the longest mean time between the marks of any one signal, or 0. */
double progress_interval(const struct progress *progress);

/* Accounts for the time up to now, in which the job had the company that it was last given. */
void progress_account(struct progress *progress, double now);

/* Accounts for the time, takes note of the job's present company, and closes the due windows. */
void progress_advance(struct progress *progress, const struct company *company, double now);

/* Adds a reading of the GPU's utilisation. Call it before progress_advance(). */
void progress_note_utilization(struct progress *progress, int utilization, double now);

/* Fills in the next record that has changed since it was last taken, or returns false. */
bool progress_take_record(struct progress *progress, struct speed_record *record);
