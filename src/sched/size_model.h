/* Forecasts what a job will need, from measurements of other attempts of the same command. */
#pragma once

#include "base/json.h"

enum { PARAM_VECTOR_SIZE = 12, MEASUREMENTS_KEPT = 128 };

/* A trial's parameters, with names and values hashed so that they are quick to compare. */
struct param_vector {
    size_t count;
    struct param_value {
        uint64_t name, value;
        double number; /* NAN if the value is not a number. */
    } items[PARAM_VECTOR_SIZE];
};

void param_vector_from_json(struct param_vector *params, const json_t *json);

/* What one attempt uses, or is expected to use. A figure that has not been measured is 0. */
struct needs {
    uint64_t bytes;  /* Peak GPU memory, apart from any spike. */
    double ramp;     /* The age at which GPU memory stops growing. */
    double duration; /* For an attempt that is still running, its age. */
    double load;     /* The percentage of a GPU's time. */
    double cores;
    uint64_t rss;
    uint64_t spike;       /* The size of a brief, early peak: see spike.h. */
    double spike_seconds; /* The time from the first allocation to the end of the spike. */
};

struct measurement {
    uint64_t key; /* A later measurement with the same key replaces this one, unless it is 0. */
    bool finished;
    struct param_vector params;
    struct needs needs;
    /* The guard held no memory back, because an earlier attempt failed on that. */
    bool saw_true_memory;
    bool cut_short; /* The attempt was restarted, so its size is only a lower bound. */
};

struct forecast {
    bool known;        /* The forecast rests on at least one measurement. */
    bool any_finished; /* An attempt has finished. Until then, the duration is 0. */
    bool confident;    /* Similar attempts agree on the size, and one of them has finished. */
    struct needs needs;
    uint64_t least_peak;     /* Every similar attempt that finished held at least this much. */
    bool uniform;            /* Similar attempts agree on the size, though all may be running. */
    bool optional_workspace; /* An attempt took a large workspace only because memory was free. */
    bool needs_true_memory;  /* The command works only if the guard holds no memory back. */

    /* The caller sets this from the command's speed model. It is NULL for a job not measured. */
    const struct speeds *speeds;
};

struct size_model;

struct size_model *size_model_create(void);
void size_model_destroy(struct size_model *model);

/* The model keeps the newest MEASUREMENTS_KEPT measurements. */
void size_model_observe(struct size_model *model, const struct measurement *measurement);
void size_model_forget(struct size_model *model, uint64_t key);

/* Marks the measurement with this key, if there is one, as cut short. */
void size_model_cut_short(struct size_model *model, uint64_t key);

/* This is separate from a measurement, because it is known long before the attempt's size is. */
void size_model_note_optional_workspace(struct size_model *model);

struct forecast size_model_forecast(struct size_model *model, const struct param_vector *params);
