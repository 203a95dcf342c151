/*
 * The scheduling policy. It is pure: it reads a picture of the machine and the time, and gives one
 * decision. The caller carries that out, updates the picture, and asks again.
 */
#pragma once

#include "model/lease.h"
#include "sched/size_model.h"

/* After this many restarts for room, an auto job has a GPU to itself. */
enum { RESTARTS_BEFORE_ALONE = 3 };

enum gpu_status { GPU_OPEN, GPU_OUT_OF_SERVICE, GPU_PAUSED, GPU_CLEARING };

struct gpu_view {
    enum gpu_status status;
    bool exclusive;         /* its compute mode admits one process */
    bool foreign_context;   /* a stranger is that process, */
    bool mps_server;        /* and it admits any number of its clients */
    uint64_t capacity;      /* total less the driver's reserve; 0 if unknown */
    uint64_t foreign_bytes; /* held outside our leases */
    bool foreign_in_doubt;  /* that may be what our jobs' ledgers have missed */
    uint64_t peer_contexts; /* contexts of our jobs that have it as a peer */
    int claims;             /* other daemons' jobs here, */
    uint64_t claimed;       /* and what they were promised */
    bool other_daemon_next; /* it is another daemon's turn to start a job here */
    int utilization;        /* percent, or UNKNOWN */
};

struct host {
    bool known;
    uint64_t mem_total, mem_available, shm_total, shm_free;
    double idle_cores;
};

/* How an auto job's use has gone since its peak. Times are ages. */
struct spike_watch {
    bool has_data;     /* it has allocated, */
    double data_at;    /* first at this time */
    double high_until; /* when it last held over half of its peak */
    uint64_t steady;   /* the most since then, once that includes any data */
};

/* A lease in force. */
struct active_lease {
    struct lease lease;
    uint64_t submit_order; /* lower is older */
    uint64_t demand_group;
    double started;
    bool ending;   /* it has been told to stop */
    uint64_t used; /* GPU memory: the most on any one of its GPUs */

    /* The rest matters for auto leases alone. */
    gpuset allowed;       /* where else it could run */
    bool alone;           /* it keeps the card to itself */
    uint64_t min_gpu_mem; /* what its restarts showed it to need */
    bool profiling;       /* it was started with no evidence, and has not been cut to size */
    uint64_t allocated, peak, wanted;
    uint64_t required_peak;  /* without a block that may yet prove optional */
    bool maybe_optional;     /* what it waits for may be a workspace that it could do without, */
    bool sized_by_whole_gpu; /* and was sized by the whole card */
    uint64_t asked;          /* the most that it has wanted lately: it may not have taken it yet */
    double asked_at;
    double cores;         /* that it keeps busy now, */
    uint64_t rss;         /* and its RAM */
    double grown_at;      /* its age when its peak last rose markedly */
    uint64_t grown_to;    /* and that peak */
    double waiting_since; /* when `wanted` was first seen */
    double waited;        /* in earlier waits; its age leaves these out */
    struct forecast forecast;
    struct spike_watch spike;
};

struct machine_view {
    const struct gpu *gpus;
    struct gpu_view states[MAX_GPUS];
    struct active_lease **leases; /* in the order in which they started */
    size_t lease_count;
    struct host host;
    const struct durations *durations;
};

enum wait { WAIT_NONE, WAIT_GPUS, WAIT_CORES, WAIT_HOST_MEM, WAIT_RESERVED };

/* A job that could start if there were room. */
struct candidate {
    const struct demand *demand;
    int priority;
    uint64_t submit_order;
    uint64_t demand_group; /* the same for jobs that ask for the same thing */

    /* Kept by sched_place(), and 0 at first. */
    double since;        /* when it was first found to wait */
    double yields_until; /* set when it first could start */
    int passed;          /* how many later jobs have started where it waits */

    struct forecast forecast; /* these three for auto alone */
    uint64_t min_gpu_mem;
    bool alone;

    enum wait wait;        /* set by sched_place() */
    uint64_t reserved_for; /* for WAIT_TURN, the seniority of the job that the room is kept for */
};

/*
 * Sorts the candidates, and returns the one to start now with its lease. If there is none it
 * returns NULL, and each candidate's `wait` says why.
 */
struct candidate *sched_place(const struct machine_view *view, struct candidate **candidates,
                              size_t count, double now, struct lease *lease);

/* The tenant that a candidate becomes. */
struct active_lease sched_admit(const struct candidate *candidate, const struct lease *lease,
                                double now);

struct capacity {
    size_t jobs;
    enum wait limited_by; /* what one more job would wait for; WAIT_NONE if the limit was reached */
};

/*
 * Counts the jobs of one demand that would run at once if none of our jobs were running, up to
 * `limit`. Foreign processes, other daemons' claims and paused GPUs still count. An auto job has no
 * forecast here, so it takes a whole GPU.
 */
struct capacity sched_capacity(const struct machine_view *view, const struct demand *demand,
                               size_t limit);

/* Refuses a demand that could not be met even if every job and stranger left. */
int sched_check(const struct machine_view *view, const struct demand *demand, struct error *err);

/* What keeps a candidate off one GPU. The first four would remain if all our jobs ended. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_OUT_OF_SERVICE,
    OBSTACLE_UNSUITED, /* too small, of unknown size, or a slice for a job of several GPUs */
    OBSTACLE_PAUSED,
    OBSTACLE_FOREIGN,
    OBSTACLE_MEMORY_NOT_FREED,
    OBSTACLE_CLAIMED,
    OBSTACLE_OTHER_DAEMON_NEXT,
    OBSTACLE_TAKEN,
    OBSTACLE_FULL,
    OBSTACLE_GROWING,  /* a job there waits for memory */
    OBSTACLE_STARTING, /* a job there has yet to show its size */
    OBSTACLE_BUSY,
    OBSTACLE_HOST_RAM,
    OBSTACLE_HOST_SHM,
    OBSTACLE_HOST_CPU,
};

enum obstacle sched_obstacle(const struct machine_view *view, const struct candidate *candidate,
                             int g, double now);

/* The GPUs to ask other daemons to leave, so that a candidate which waits for them can start. */
gpuset sched_contested(const struct machine_view *view, const struct candidate *candidate,
                       double now);

/* The memory on a GPU that is neither granted nor held by strangers. */
uint64_t sched_room(const struct machine_view *view, int g);

/* The CPUs to bind a lease to. `scope_gpus` is how many GPUs share the demand's allowed CPUs. */
cpu_set_t sched_bind(const struct machine_view *view, const struct demand *demand,
                     const struct lease *lease, int scope_gpus);
