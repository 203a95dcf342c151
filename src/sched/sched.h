/*
 * The scheduling policy. It is pure: it reads a picture of the machine and the time, and gives one
 * decision. The caller carries that out, updates the picture, and asks again.
 */
#pragma once

#include "model/lease.h"
#include "sched/family.h"

/* After this many restarts for room, an auto job has a GPU to itself. */
enum { RESTARTS_BEFORE_ALONE = 3 };

enum card_status { CARD_OPEN, CARD_OUT_OF_SERVICE, CARD_PAUSED, CARD_CLEARING };

struct card {
    enum card_status status;
    bool exclusive;          /* its compute mode admits one process */
    bool stranger_context;   /* a stranger is that process, */
    bool mps_server;         /* and it admits any number of its clients */
    uint64_t capacity;       /* total less the driver's reserve; 0 if unknown */
    uint64_t strangers;      /* held outside our leases */
    bool strangers_in_doubt; /* that may be what our jobs' ledgers have missed */
    uint64_t visitors;       /* contexts of our jobs that have it as a peer */
    int claims;              /* other daemons' jobs here, */
    uint64_t claimed;        /* and what they were promised */
    bool yielded;            /* it is another daemon's turn to start a job here */
    int utilization;         /* percent, or UNKNOWN */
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
struct tenant {
    struct lease lease;
    uint64_t seniority; /* lower is older */
    uint64_t lane;
    double started;
    bool ending;   /* it has been told to stop */
    uint64_t used; /* GPU memory: the most on any one of its GPUs */

    /* The rest matters for auto leases alone. */
    gpuset allowed; /* where else it could run */
    bool alone;     /* it keeps the card to itself */
    uint64_t floor; /* what its restarts showed it to need */
    bool probing;   /* it was started with no evidence, and has not been cut to size */
    uint64_t allocated, peak, wanted;
    uint64_t firm_peak; /* without a block that may yet prove optional */
    bool tentative;     /* what it waits for may be a workspace that it could do without, */
    bool saw_card;      /* and was sized by the whole card */
    uint64_t asked;     /* the most that it has wanted lately: it may not have taken it yet */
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

struct world {
    const struct gpu *gpus;
    struct card cards[MAX_GPUS];
    struct tenant **tenants; /* in the order in which they started */
    size_t tenant_count;
    struct host host;
    const struct lengths *lengths;
};

enum wait { WAIT_NONE, WAIT_GPUS, WAIT_CORES, WAIT_HOST_MEM, WAIT_TURN };

/* A job that could start if there were room. */
struct candidate {
    const struct demand *demand;
    int priority;
    uint64_t seniority;
    uint64_t lane; /* the same for jobs that ask for the same thing */

    /* Kept by sched_place(), and 0 at first. */
    double since;        /* when it was first found to wait */
    double yields_until; /* set when it first could start */
    int passed;          /* how many later jobs have started where it waits */

    struct forecast forecast; /* these three for auto alone */
    uint64_t floor;
    bool alone;

    enum wait wait; /* set by sched_place() */
    uint64_t ahead; /* for WAIT_TURN, the seniority of the job that the room is kept for */
};

/*
 * Sorts the candidates, and returns the one to start now with its lease. If there is none it
 * returns NULL, and each candidate's `wait` says why.
 */
struct candidate *sched_place(const struct world *world, struct candidate **candidates,
                              size_t count, double now, struct lease *lease);

/* The tenant that a candidate becomes. */
struct tenant sched_admit(const struct candidate *candidate, const struct lease *lease, double now);

/* Refuses a demand that could not be met even if every job and stranger left. */
int sched_check(const struct world *world, const struct demand *demand, struct error *err);

/* What keeps a candidate off one GPU. The first four would remain if all our jobs ended. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_OUT_OF_SERVICE,
    OBSTACLE_UNSUITED, /* too small, of unknown size, or a slice for a job of several GPUs */
    OBSTACLE_PAUSED,
    OBSTACLE_STRANGERS,
    OBSTACLE_CLEARING,
    OBSTACLE_CLAIMED,
    OBSTACLE_YIELDED,
    OBSTACLE_TAKEN,
    OBSTACLE_FULL,
    OBSTACLE_GROWING,  /* a job there waits for memory */
    OBSTACLE_STARTING, /* a job there has yet to show its size */
    OBSTACLE_BUSY,
    OBSTACLE_HOST_RAM,
    OBSTACLE_HOST_SHM,
    OBSTACLE_HOST_CPU,
};

enum obstacle sched_obstacle(const struct world *world, const struct candidate *candidate, int g,
                             double now);

/* The GPUs to ask other daemons to leave, so that a candidate which waits for them can start. */
gpuset sched_contested(const struct world *world, const struct candidate *candidate, double now);

/* The memory on a GPU that is neither granted nor held by strangers. */
uint64_t sched_room(const struct world *world, int g);

/* The CPUs to bind a lease to. `scope_gpus` is how many GPUs share the demand's allowed CPUs. */
cpu_set_t sched_bind(const struct world *world, const struct demand *demand,
                     const struct lease *lease, int scope_gpus);
