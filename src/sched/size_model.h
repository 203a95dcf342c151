/* What the runs of one command have shown, and what that foretells of its next run. */
#pragma once

#include "base/json.h"

enum { PARAM_VECTOR_SIZE = 12, MEASUREMENTS_KEPT = 128 };

/* A trial's parameters, in a form that is quick to compare. */
struct param_vector {
    size_t count;
    struct param_value {
        uint64_t name, value;
        double number; /* NAN if the value is not one */
    } items[PARAM_VECTOR_SIZE];
};

void param_vector_from_json(struct param_vector *params, const json_t *json);

/* What one run takes, or is expected to. A figure that nobody has measured is 0. */
struct needs {
    uint64_t bytes;  /* peak GPU memory, apart from any spike */
    double ramp;     /* the age at which that stops growing */
    double duration; /* for a run that goes on, its age */
    double load;     /* the percentage of a GPU's time */
    double cores;
    uint64_t rss;
    uint64_t spike;       /* a brief, early peak: see spike.h */
    double spike_seconds; /* from its first data to the end of that */
};

struct measurement {
    uint64_t key; /* later evidence with the same key replaces it; 0 for none */
    bool finished;
    struct param_vector params;
    struct needs needs;
    bool saw_true_memory; /* the guard withheld nothing from it, because an attempt had failed on
                             that */
};

struct forecast {
    bool known;  /* there is some evidence */
    bool proven; /* some of it is from a run that finished; until then the duration is 0 */
    bool firm;   /* like runs that finished agree on the size */
    struct needs needs;
    bool optional_workspace; /* some run has taken a large workspace only because the memory was
                                free */
    bool needs_true_memory;  /* its runs work only if the guard withholds nothing */
};

struct size_model;

struct size_model *size_model_create(void);
void size_model_destroy(struct size_model *model);

/* Keeps the newest FAMILY_MEMORY pieces. */
void size_model_observe(struct size_model *model, const struct measurement *measurement);
void size_model_forget(struct size_model *model, uint64_t key);

/* This is known of a run long before its size is. */
void size_model_note_optional_workspace(struct size_model *model);

struct forecast size_model_forecast(struct size_model *model, const struct param_vector *params);
