/* Runs the real scheduler over made-up jobs on a virtual clock, in place of the daemon. */
#pragma once

#include "sched/durations.h"
#include "sched/elastic.h"
#include "sched/relief.h"
#include "sched/sharing.h"

enum { MAX_STEPS = 8 };

#define MINUTE 60.0
#define HOUR 3600.0
#define DAY (24 * HOUR)

#define VIRTUAL_CONTEXT (400 * MIB)
#define VIRTUAL_RESERVE (512 * MIB)

/* The values of `sharing` for the profiles of the simulated driver. */
#define FRIENDLY 0.7
#define TYPICAL 0.9
#define HOSTILE 1.5
#define COLLAPSE 3.0

/* How a job shows its progress. Times are seconds of work done. */
struct virtual_signals {
    bool prints_steps, hides_launches;
    double rate;    /* Steps a second, or 0 for 50. */
    double noise;   /* The rate varies by this part, from each 360th of the job to the next. */
    double idle;    /* After its first allocation, it does not use the GPU for this long. */
    double warm_up; /* It then runs at half its rate for this long. */
    double validate_every, validation; /* Validation prints no steps, and launches at a third. */
};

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
    struct virtual_signals signals;
    double time_limit;

    /* virtual_run() sets the remaining members. */
    double first_start, end, lost;
    int restarts;
    bool running, finished, out_of_memory, timed_out;

    struct candidate candidate;
    struct active_lease active;
    double speed, work, steps_done, launches;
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
    struct speed_model *speeds;
    struct durations durations;
    double changed_at, utilization_at;

    /*
     * Jobs that share a GPU each run at 1 / max(1, sharing * their summed load). It starts at 1.
     * `slow_down` is optional, and returns a further factor for a job's speed.
     */
    double sharing;
    double (*slow_down)(const struct virtual_machine *machine, const struct virtual_job *job);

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

/* The next four are the GPUs' side of virtual_run(). */
struct virtual_job *virtual_running(const struct virtual_machine *machine, size_t index);
bool virtual_is_computing(const struct virtual_job *job);
double virtual_speed(const struct virtual_machine *machine, const struct virtual_job *job);

/* Has the job do `work` seconds of work, which end now, and gives the signals for it. */
void virtual_work(const struct virtual_machine *machine, struct virtual_job *job, double work);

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

/* A sweep of equal trials that work, with warm-up, noise and pauses for validation. */
struct busy_sweep {
    int gpus;
    size_t trials;
    double duration, load, sharing;
    uint64_t size; /* 0 means that eight fit on a GPU. */
};

/* With `per_gpu` at 0 the trials are auto. Otherwise they are shares, of which that many fit. */
struct virtual_machine *busy_sweep_create(const struct busy_sweep *sweep, int per_gpu,
                                          uint64_t seed);

/* Runs a sweep from busy_sweep_create() and destroys it. Returns its time. */
double busy_sweep_time(const struct busy_sweep *sweep, int per_gpu, uint64_t seed);

/* Returns the least time with a fixed number of trials on each GPU, and sets that number. */
double busy_sweep_best_time(const struct busy_sweep *sweep, uint64_t seed, int *per_gpu);
