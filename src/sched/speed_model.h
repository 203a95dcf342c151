/*
 * Learns how the combined speed of a command's jobs depends on how many of them share a GPU. That
 * number is the level. A combined speed of 1 equals running the jobs in turn.
 */
#pragma once

#include "base/json.h"

/* Higher levels count as this one. */
enum { MAX_LEVEL = 32, LEVELS_PER_RECORD = 8, SPEED_RECORDS_KEPT = 96 };

/* The logarithm of a real rate is nowhere near this, in either direction. */
#define MOST_LOG_RATE 50

/* What a job's speed is measured by, from the most trusted to the least. */
enum progress_signal {
    SIGNAL_STEPS,    /* The step numbers that it prints. */
    SIGNAL_LAUNCHES, /* The kernels and graphs that it launches. */
    SIGNAL_LINES,    /* The lines of metrics that it prints without a step number. */
    SIGNAL_DURATION, /* How long its whole attempt took. */
    SIGNAL_NONE,
};

struct level_rate {
    int level;
    double log_rate; /* The logarithm of the job's rate, multiplied by the number of jobs. */
    double variance;
};

/* One job's rates by one signal, at levels that it went through within a short time. */
struct speed_record {
    uint64_t key; /* A later record with the same key and signal replaces this one. */
    enum progress_signal signal;
    bool mixed; /* Jobs of another command were on the GPU. */
    size_t count;
    struct level_rate rates[LEVELS_PER_RECORD];

    /* These two are for SIGNAL_DURATION. */
    double seconds_alone; /* How long the attempt would have taken alone. */
    bool signalled;       /* It gave another signal, though perhaps too briefly to be measured. */

    /* The model sets these two. */
    int round; /* How many attempts had ended. */
    bool old;  /* It is from before the present sweep. */
};

/* What the records say about sharing. The arrays are indexed by level. */
struct speed_curve {
    enum progress_signal signal;
    bool has_baseline; /* A job was measured alone, so `speed` is relative to that. */

    /* Levels that were not measured are interpolated, and above `top` the speed stays the same. */
    double speed[MAX_LEVEL + 1];
    bool known[MAX_LEVEL + 1];
    bool slows[MAX_LEVEL + 1]; /* Each job is slower than alone, by more than the noise. */
    bool loses[MAX_LEVEL + 1]; /* Jobs compared with themselves have shown a clear loss. */

    int top;   /* The highest level whose speed is known, or 0. */
    int best;  /* The lowest level that no higher one has beaten by more than the noise. */
    int width; /* The level to run at: the best, or a higher one that is being tried. */
    int limit; /* The width if a higher level has proved no better, and otherwise MAX_LEVEL. */
};

struct speeds {
    struct speed_curve own;   /* This is for a GPU that runs only this command. */
    struct speed_curve mixed; /* This one also counts sharing with other commands. */
    double seconds_alone;     /* How long a job takes alone, on the high side, or 0 if unknown. */
    int attempts;             /* How many have finished or run out of time. */
    int signalled;            /* How many of those gave a signal, or 0 if most did not. */
    bool unchecked; /* The curves are an earlier sweep's, and no job of this one was measured alone.
                     */
};

/* Returns a job's speed at a level, as a part of its speed alone. The curve needs a baseline. */
static inline double speed_of_one(const struct speed_curve *curve, int level)
{
    return curve->speed[level < MAX_LEVEL ? level : MAX_LEVEL] / level;
}

struct speed_model;

struct speed_model *speed_model_create(void);
void speed_model_destroy(struct speed_model *model);

/* When the model is full, it drops the oldest record of the kind that it has most of. */
void speed_model_observe(struct speed_model *model, const struct speed_record *record);

/*
 * A script or its parameters may have changed since the records so far. If a later record is far
 * from all of them, the model forgets them and learns anew.
 */
void speed_model_begin_sweep(struct speed_model *model);

/* The result stays at one address for the model's life, and each call brings it up to date. */
const struct speeds *speed_model_fit(struct speed_model *model);

/* The JSON is a list of records. Loading skips any that are not sound. */
json_t *speed_model_save(const struct speed_model *model);
void speed_model_load(struct speed_model *model, const json_t *json);
