/* What the runs of one command have shown, and what that foretells of its next run. */
#pragma once

#include "base/json.h"

enum { MAX_TRAITS = 12, FAMILY_MEMORY = 128 };

/* A trial's parameters, in a form that is quick to compare. */
struct traits {
    size_t count;
    struct trait {
        uint64_t name, value;
        double number; /* NAN if the value is not one */
    } items[MAX_TRAITS];
};

void traits_from_params(struct traits *traits, const json_t *params);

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

struct evidence {
    uint64_t key; /* later evidence with the same key replaces it; 0 for none */
    bool finished;
    struct traits traits;
    struct needs needs;
    bool misled; /* the guard withheld nothing from it, because an attempt had failed on that */
};

struct forecast {
    bool known;  /* there is some evidence */
    bool proven; /* some of it is from a run that finished; until then the duration is 0 */
    bool firm;   /* like runs that finished agree on the size */
    struct needs needs;
    bool searches; /* some run has taken a large workspace only because the memory was free */
    bool misled;   /* its runs work only if the guard withholds nothing */
};

struct family;

struct family *family_create(void);
void family_destroy(struct family *family);

/* Keeps the newest FAMILY_MEMORY pieces. */
void family_observe(struct family *family, const struct evidence *evidence);
void family_forget(struct family *family, uint64_t key);

/* This is known of a run long before its size is. */
void family_note_search(struct family *family);

struct forecast family_forecast(struct family *family, const struct traits *traits);
