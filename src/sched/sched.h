/*
 * The scheduling policy. It is pure: it reads a view of the machine and the time, and returns one
 * decision. The caller carries that out, updates the view, and asks again.
 *
 * Sizes are in bytes and times in seconds. A job's age is how long it has run, less its waits for
 * memory. A foreign process is one that uses a GPU outside any lease.
 */
#pragma once

#include "model/lease.h"
#include "sched/progress.h"
#include "sched/size_model.h"

/* An auto job that has been restarted this many times to make room gets a GPU to itself. */
enum { RESTARTS_BEFORE_ALONE = 3 };

/* Subtracts sizes, and stops at 0. */
static inline uint64_t minus(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* A GPU is clearing while the driver frees the memory of a job that has ended. */
enum gpu_status { GPU_OPEN, GPU_OUT_OF_SERVICE, GPU_PAUSED, GPU_CLEARING };

struct gpu_view {
    enum gpu_status status;
    bool exclusive;         /* Its compute mode admits only one process. */
    bool foreign_context;   /* A foreign process has a CUDA context here. */
    bool mps_server;        /* An MPS server runs here, and admits any number of its clients. */
    uint64_t capacity;      /* Total memory less the driver's reserve, or 0 if unknown. */
    uint64_t foreign_bytes; /* Memory in use outside our leases. */
    bool foreign_in_doubt;  /* Some foreign memory may be what our jobs' ledgers missed. */
    uint64_t peer_contexts; /* Memory of the contexts of our jobs that use it as a peer. */
    int claims;             /* How many jobs other daemons have here. */
    uint64_t claimed;       /* The memory that other daemons have granted here. */
    bool other_daemon_next; /* Another daemon's job has waited longer for this GPU. */
    int utilization;        /* A percentage, or UNKNOWN. */
};

struct host {
    bool known;
    uint64_t mem_total, mem_available, shm_total, shm_free;
    double idle_cores;
};

/* How an auto job's memory use has changed since its peak. */
struct spike_history {
    bool has_data;     /* The job has allocated memory beyond its context. */
    double data_at;    /* Its age at its first allocation. */
    double high_until; /* Its age when it last held over half of its peak. */
    uint64_t steady;   /* Its highest use after high_until, or 0 until that includes data. */
};

/* The lease of a running job. */
struct active_lease {
    struct lease lease;
    uint64_t submit_order; /* A job that was submitted earlier has a lower number. */
    uint64_t demand_group;
    double started;
    bool ending;           /* The job has been told to stop. */
    double told_at, grace; /* When it was told, and how long it may take from then. */
    bool runs_again;       /* It will then queue again. */
    bool preempted;        /* That was for the sake of a job of higher priority. */
    bool preemptible;
    int priority;
    uint64_t used; /* The most memory that it holds now on any one of its GPUs. */

    /* The remaining members matter only for auto leases. */
    gpuset allowed;       /* The GPUs to which a restart could move it. */
    bool alone;           /* It keeps the GPU to itself. */
    uint64_t min_gpu_mem; /* The memory that its earlier attempts proved to need. */
    bool profiling;       /* It started with no forecast, and its lease is not yet trimmed. */
    uint64_t allocated, peak, wanted, required_peak; /* See struct ledger_reading. */
    bool maybe_optional, sized_by_whole_gpu;
    uint64_t asked; /* Its largest recent request, which it may not have used yet. */
    double asked_at;
    double cores;         /* How many cores it keeps busy now. */
    uint64_t rss;         /* The host RAM that it uses now. */
    double grown_at;      /* Its age when its need last rose markedly. */
    uint64_t grown_to;    /* Its need at grown_at. */
    double waiting_since; /* The time at which its present wait for memory began. */
    double waited;        /* The total length of its earlier waits for memory. */
    struct forecast forecast;
    struct spike_history spike;
    double time_limit; /* Its --timeout, or 0. */
    struct progress progress;
    double work_done; /* How long its work so far would have taken alone. */
};

struct machine_view {
    const struct gpu *gpus;
    struct gpu_view states[MAX_GPUS];
    struct active_lease **leases; /* In the order in which they started. */
    size_t lease_count;
    struct host host;
    const struct durations *durations;
};

/* Why a candidate cannot start. WAIT_RESERVED means that there is room, but for an earlier job. */
enum wait { WAIT_NONE, WAIT_GPUS, WAIT_CORES, WAIT_HOST_MEM, WAIT_RESERVED };

/* A job that could start if there were room. */
struct candidate {
    const struct demand *demand;
    int priority;
    uint64_t submit_order;
    uint64_t place;        /* Unless this is 0, it queues as if that were its submit_order. */
    uint64_t demand_group; /* Jobs that ask for the same resources share a group. */
    int64_t queued;        /* How many jobs of its group wait, itself included, or 0 if unknown. */

    /* Those with the same `batch`, unless that is 0, may start only `allowance` jobs in all. */
    int64_t batch, allowance;

    /* These three start at 0, and sched_place() maintains them. */
    double since;        /* When it first had to wait. */
    double yields_until; /* Shorter jobs may go first if they should end by this time. */
    int passed;          /* How many later jobs have started on GPUs that it could use. */

    /* These four are for auto jobs only. See struct active_lease. */
    struct forecast forecast;
    uint64_t min_gpu_mem;
    bool alone;
    double time_limit;

    /* sched_place() sets these two. */
    enum wait wait;
    uint64_t reserved_for; /* For WAIT_RESERVED, the submit_order of the job that reserved room. */
};

/*
 * Sorts the candidates, returns the one to start now, and fills in its lease. If none can start, it
 * returns NULL, and each candidate's `wait` says why.
 */
struct candidate *sched_place(const struct machine_view *view, struct candidate **candidates,
                              size_t count, double now, struct lease *lease);

/* Returns the active lease of a candidate that starts now. */
struct active_lease sched_admit(const struct candidate *candidate, const struct lease *lease,
                                double now);

struct capacity {
    size_t jobs;
    enum wait limited_by; /* What one more job would wait for, or WAIT_NONE at the limit. */
};

/*
 * Counts the jobs of one demand that would run at once if none of our jobs were running, up to
 * `limit`. Foreign processes, other daemons' claims and paused GPUs still count. An auto job has no
 * forecast here, so it takes a whole GPU.
 */
struct capacity sched_capacity(const struct machine_view *view, const struct demand *demand,
                               size_t limit);

/* Refuses a demand that could not be met even if every job and foreign process ended. */
int sched_check(const struct machine_view *view, const struct demand *demand, struct error *err);

/* What keeps a candidate off a GPU. Those up to OBSTACLE_FOREIGN would outlast all our jobs. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_OUT_OF_SERVICE,
    OBSTACLE_UNSUITED, /* Too small, of unknown size, or a MIG slice for a multi-GPU job. */
    OBSTACLE_PAUSED,
    OBSTACLE_FOREIGN,
    OBSTACLE_MEMORY_NOT_FREED,
    OBSTACLE_CLAIMED,
    OBSTACLE_OTHER_DAEMON_NEXT,
    OBSTACLE_TAKEN,
    OBSTACLE_FULL,
    OBSTACLE_GROWING,  /* A job there is waiting for memory. */
    OBSTACLE_STARTING, /* A job there has not yet shown its size. */
    OBSTACLE_BUSY,
    OBSTACLE_LOAD_UNKNOWN, /* A job there has not yet shown how fast it works. */
    OBSTACLE_MEASURING,    /* The GPU has as many jobs as are being tried. */
    OBSTACLE_NO_GAIN,      /* More jobs there have proved no faster. */
    OBSTACLE_TIME_LIMIT,   /* With one more job, some would run past their --timeout. */
    OBSTACLE_SPREADING,    /* The group's last jobs are divided with GPUs that will soon be free. */
    OBSTACLE_HOST_RAM,
    OBSTACLE_HOST_SHM,
    OBSTACLE_HOST_CPU,
};

enum obstacle sched_obstacle(const struct machine_view *view, const struct candidate *candidate,
                             int g, double now);

/* Returns the GPUs that other daemons should be asked to leave, so that the candidate can start. */
gpuset sched_contested(const struct machine_view *view, const struct candidate *candidate,
                       double now);

/* Returns the most memory that an auto job may hold on a GPU, which is what it would have alone. */
uint64_t sched_ceiling(const struct gpu_view *gpu);

/* Returns the memory on a GPU that is not granted, claimed by other daemons or otherwise in use. */
uint64_t sched_room(const struct machine_view *view, int g);

/* Returns the CPUs to bind a lease to. `scope_gpus` GPUs share the demand's allowed CPUs. */
cpu_set_t sched_bind(const struct machine_view *view, const struct demand *demand,
                     const struct lease *lease, int scope_gpus);
