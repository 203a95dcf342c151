/* Runs the real scheduler over made-up jobs on a virtual clock, in the part that the daemon plays.
 */
#pragma once

#include "sched/durations.h"
#include "sched/elastic.h"

enum { MAX_STEPS = 8 };

#define MINUTE 60.0
#define HOUR 3600.0
#define DAY (24 * HOUR)

#define VIRTUAL_CONTEXT (400 * MIB)

struct virtual_job {
    /* What it is. */
    struct demand demand;
    int priority;
    int demand_group; /* jobs with the same demand share one, in which only the first are offered */
    double arrival, duration, load;
    struct {
        double at; /* into its work */
        uint64_t bytes;
    } steps[MAX_STEPS];
    struct param_vector params;

    /* What became of it. */
    double first_start, end, lost;
    int restarts;
    bool running, finished, out_of_memory;

    struct candidate candidate;
    struct active_lease active;
    double work, load_sum, load_samples;
    int step;
};

struct virtual_machine {
    struct gpu gpus[MAX_GPUS];
    struct machine_view view;
    int gpu_count;
    struct virtual_job *jobs; /* by arrival */
    size_t job_count;
    struct virtual_job **present; /* arrived and not finished, by arrival */
    size_t present_count;
    double now;
    struct size_model *model;
    struct durations durations;

    /* Optional. `disturb` may change the cards, and returns when it next will; `watch` sees each
     * state in which the scheduler has nothing more to do; `granted` sees each new lease. */
    double (*disturb)(struct virtual_machine *machine);
    void (*watch)(struct virtual_machine *machine);
    void (*granted)(struct virtual_machine *machine, const struct virtual_job *job);
    /* Optional: another policy, in place of sched_place(). */
    __typeof__(sched_place) *place;
    void *data;
};

/* Cards of `total` bytes, less the driver's reserve, beside 64 cores. */
struct virtual_machine *virtual_create(int gpu_count, uint64_t total, size_t job_count);
void virtual_destroy(struct virtual_machine *machine);

struct demand virtual_demand(const struct virtual_machine *machine, enum lease_kind kind, int gpus,
                             uint64_t bytes);

/* Runs until every job has finished, or nothing more can happen. Returns the time. */
double virtual_run(struct virtual_machine *machine);

/* In sweeps.c: families of trials. */
struct sweep_shape {
    const char *name;
    size_t trials;
    double duration;
    double unevenness;    /* the longest trial over the shortest */
    double loading, ramp; /* before the first allocation, and from then to the last */
    double late_growth;   /* the time at which memory doubles, or 0 */
    double load;
    enum { SIZES_REFERENCE, SIZES_TENFOLD, SIZES_RISING } sizes;
    bool follows_parameter;
};

/* Four cards of 24 GiB. Shares are of each trial's exact size. */
struct virtual_machine *sweep_create(const struct sweep_shape *shape, enum lease_kind kind,
                                     uint64_t seed);

/* The work that restarts threw away, as a part of the useful work. */
double sweep_waste(const struct virtual_machine *machine);
