/* The life of auto leases: when they grow and shrink, and who restarts when a card is full. */
#pragma once

#include "sched/sched.h"

/* A reading of a tenant's ledger. The peaks leave out what has proved optional, so may fall. */
struct ledger_reading {
    uint64_t used, allocated, peak, wanted;
    uint64_t recent_peak;                    /* since the last reading */
    uint64_t required_peak;                  /* without a block that may yet prove optional */
    bool maybe_optional, sized_by_whole_gpu; /* see struct tenant */
};

void active_lease_observe(struct active_lease *active, const struct ledger_reading *usage,
                          double now);

/* Notes that its lease has been changed, which may have ended its wait. */
void active_lease_review_wait(struct active_lease *active, uint64_t wanted, double now);

/* How long it has run, less its waits for memory. */
double active_lease_age(const struct active_lease *active, double now);

/* About how long its present state will last, and so how closely it should be watched. */
double active_lease_time_scale(const struct active_lease *active, double now);

/* Whether its use has stopped growing, as far as anyone can tell. */
bool active_lease_settled(const struct active_lease *active, double now);

/* Whether it has shown enough for its family to learn from: a settled size, or a marked lack. */
bool active_lease_has_measurement(const struct active_lease *active, double now);

/* What it has shown so far, with the load and host use in `measured`. The traits are left empty. */
struct measurement active_lease_measurement(const struct active_lease *active,
                                            const struct needs *measured, double now);

/* The most that an auto job may hold on a card: what it would have alone. */
uint64_t sched_ceiling(const struct gpu_view *card);

struct growth_room {
    uint64_t room;      /* what any one lease on the card could grow by at once */
    uint64_t allowance; /* what to show each job that searches for a workspace, beyond its need */
};

/* Fills `spare` by the position of each GPU. */
void sched_growth_room(const struct machine_view *view, struct growth_room spare[MAX_GPUS]);

/* What a job that searches is shown as the most that it could hold, unless its lease is larger. */
uint64_t active_lease_shown_size(const struct active_lease *active, uint64_t allowance, double now);

struct adjustment {
    enum {
        ADJUST_RESIZE,  /* set its lease to `bytes`, and clear `probing` */
        ADJUST_RESTART, /* end it and queue it again, with `bytes` as its floor */
        ADJUST_REFUSE,  /* fail the allocation that waits: it would not fit alone either */
    } kind;
    struct active_lease *active;
    uint64_t bytes;
};

/* Gives the next adjustment, or false if there is none for now. */
bool sched_next_adjustment(const struct machine_view *view, double now,
                           struct adjustment *adjustment);
