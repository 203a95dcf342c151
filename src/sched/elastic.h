/* The life of auto leases: when they grow and shrink, and who restarts when a card is full. */
#pragma once

#include "sched/sched.h"

/* A reading of a tenant's ledger. The peaks leave out what has proved optional, so may fall. */
struct usage {
    uint64_t used, allocated, peak, wanted;
    uint64_t recent_peak;     /* since the last reading */
    uint64_t firm_peak;       /* without a block that may yet prove optional */
    bool tentative, saw_card; /* see struct tenant */
};

void tenant_observe(struct tenant *tenant, const struct usage *usage, double now);

/* Notes that its lease has been changed, which may have ended its wait. */
void tenant_review_wait(struct tenant *tenant, uint64_t wanted, double now);

/* How long it has run, less its waits for memory. */
double tenant_age(const struct tenant *tenant, double now);

/* About how long its present state will last, and so how closely it should be watched. */
double tenant_time_scale(const struct tenant *tenant, double now);

/* Whether its use has stopped growing, as far as anyone can tell. */
bool tenant_settled(const struct tenant *tenant, double now);

/* Whether it has shown enough for its family to learn from: a settled size, or a marked lack. */
bool tenant_is_telling(const struct tenant *tenant, double now);

/* What it has shown so far, with the load and host use in `measured`. The traits are left empty. */
struct evidence tenant_evidence(const struct tenant *tenant, const struct needs *measured,
                                double now);

/* The most that an auto job may hold on a card: what it would have alone. */
uint64_t sched_ceiling(const struct card *card);

struct spare {
    uint64_t room;      /* what any one lease on the card could grow by at once */
    uint64_t allowance; /* what to show each job that searches for a workspace, beyond its need */
};

/* Fills `spare` by the position of each GPU. */
void sched_spare(const struct world *world, struct spare spare[MAX_GPUS]);

/* What a job that searches is shown as the most that it could hold, unless its lease is larger. */
uint64_t tenant_shown_size(const struct tenant *tenant, uint64_t allowance, double now);

struct adjustment {
    enum {
        ADJUST_RESIZE,  /* set its lease to `bytes`, and clear `probing` */
        ADJUST_RESTART, /* end it and queue it again, with `bytes` as its floor */
        ADJUST_REFUSE,  /* fail the allocation that waits: it would not fit alone either */
    } kind;
    struct tenant *tenant;
    uint64_t bytes;
};

/* Gives the next adjustment, or false if there is none for now. */
bool sched_tend(const struct world *world, double now, struct adjustment *adjustment);
