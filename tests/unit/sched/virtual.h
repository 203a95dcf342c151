/* Runs the real scheduler over made-up jobs on a virtual clock, in place of the daemon. */
#pragma once

#include "sched/durations.h"
#include "sched/elastic.h"

enum { MAX_STEPS = 8 };

#define MINUTE 60.0
#define HOUR 3600.0
#define DAY (24 * HOUR)

#define VIRTUAL_CONTEXT (400 * MIB)

struct virtual_job {
    /* The test sets these members. */
    struct demand demand;
    int priority;
    int demand_group; /* Only the first jobs of a group are candidates. */
    double arrival, duration, load;
    struct {
        double at; /* Seconds of work done. */
        uint64_t bytes;
    } steps[MAX_STEPS];
    struct param_vector params;

    /* virtual_run() sets the remaining members. */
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
    struct virtual_job *jobs; /* In order of arrival. */
    size_t job_count;
    /* The jobs that have arrived and not finished, in the same order. */
    struct virtual_job **present;
    size_t present_count;
    double now;
    struct size_model *model;
    struct durations durations;

    /*
     * These hooks are optional. `change_gpus` may change the GPUs, and returns when it next will.
     * `watch` sees each state in which the scheduler has nothing more to do. `granted` sees each
     * new lease. `place` replaces sched_place().
     */
    double (*change_gpus)(struct virtual_machine *machine);
    void (*watch)(struct virtual_machine *machine);
    void (*granted)(struct virtual_machine *machine, const struct virtual_job *job);
    __typeof__(sched_place) *place;
    void *data;
};

/* Creates a machine with 64 cores. Each GPU has `total` bytes, less the driver's reserve. */
struct virtual_machine *virtual_create(int gpu_count, uint64_t total, size_t job_count);
void virtual_destroy(struct virtual_machine *machine);

struct demand virtual_demand(const struct virtual_machine *machine, enum lease_kind kind, int gpus,
                             uint64_t bytes);

/* Runs until every job has finished, or nothing more can happen. Returns the time. */
double virtual_run(struct virtual_machine *machine);

/* A kind of sweep, which sweeps.c turns into jobs. */
struct sweep_shape {
    const char *name;
    size_t trials;
    double duration;
    double unevenness;    /* The ratio of the longest trial to the shortest. */
    double loading, ramp; /* The time before the first allocation, and from then to the last. */
    double late_growth;   /* The time at which memory doubles, or 0. */
    double load;
    enum { SIZES_REFERENCE, SIZES_TENFOLD, SIZES_RISING } sizes;
    bool follows_parameter;
};

/* Creates a machine with four GPUs of 24 GiB. A share has its trial's exact size. */
struct virtual_machine *sweep_create(const struct sweep_shape *shape, enum lease_kind kind,
                                     uint64_t seed);

/* Returns the work lost to restarts, as a part of the useful work. */
double sweep_waste(const struct virtual_machine *machine);
