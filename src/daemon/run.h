/* An attempt in progress, and the lease that it holds. */
#pragma once

#include "daemon/job.h"
#include "keeper/tree.h"
#include "model/claim.h"

struct run {
    struct daemon *daemon;
    struct job *job;
    struct keeper_link *keeper;
    struct link link;
    struct active_lease active;
    char token[80];
    int port;
    struct held_claims claims; /* our copy: the keeper holds another, which outlives us */
    enum stop stop;            /* what it has been told */

    /* Measured: see accounts.c. */
    struct ledger *ledger;          /* its keeper's, or NULL if it has no guard */
    uint64_t held_before[MAX_GPUS]; /* by its ledger, as the last sample was asked for */
    uint64_t measured;              /* on its own GPUs, with what has escaped the guard */
    uint64_t ceiling, card_refusals;
    uint64_t stalled_need;   /* of the last allocation that the card itself refused */
    bool denied;             /* its ceiling is lowered until that allocation has failed */
    uint64_t sample_needed;  /* before its lease may grow again */
    int escapes;             /* samples in a row that showed memory outside its ledger */
    uint32_t contexts_sized; /* how many it had when the card's use last told their size */
    bool searched;           /* it has taken a workspace that it did not need */
    struct needs needs;
    int load_samples;
    double quiet_since, gpu_active_at; /* the former from its keeper, and 0 while it is active */
    double cpu_seconds, cpu_measured_at;

    /* Once its keeper is out of reach. */
    ev_timer vigil;
    struct tree tree;
    double kill_at;
};

/* Takes over the claims by which the lease was staked. */
void run_begin(struct job *job, struct keeper_link *keeper, const struct machine_view *view,
               const struct lease *lease, struct held_claims claims);

/* The names of the claims for a lease of this run; none if it runs inside another. */
json_t *run_claim_names(const struct run *run, const struct lease *lease);

/* Takes up a job that the store shows as running. */
void run_adopt(struct daemon *daemon, struct job *job);

void run_stop(struct daemon *daemon, struct run *run, enum stop why);

/* Gives the job its next state, and frees the run. An outcome of NULL is unknown. */
void run_end(struct daemon *daemon, struct run *run, const json_t *outcome);

/* Puts the job back in the queue as if this run had not been, since it never began. */
void run_undo(struct daemon *daemon, struct run *run);

/* In recover.c. The keeper is not running it, so its journal tells what happened. */
void run_settle_from_journal(struct daemon *daemon, struct run *run);
void run_lose_keeper(struct daemon *daemon, struct run *run);

/* For how long it has shown no output and no CPU or GPU activity, once that is worth a flag; or 0.
 */
double run_idle_seconds(const struct run *run);

/* Takes its keeper's word on how long it has been quiet, and applies --idle-timeout. */
void run_note_quiet(struct daemon *daemon, struct run *run, double seconds);

/* How long a job of this batch may be idle before it is flagged. */
double idle_flag_seconds(const struct batch *batch);

/* Whether the guard has misled an attempt of the job, so that it must tell it the plain truth. */
bool run_was_misled(const struct run *run);

/* The process whose descendants use the lease. */
pid_t run_root(const struct run *run);

struct run *run_find(struct daemon *daemon, const char *token);
struct run *run_parent(struct daemon *daemon, const struct run *run);

/* In orders.c. Resets the keeper's ledger, and builds its order. */
json_t *order_create(struct daemon *daemon, struct run *run, const struct machine_view *view,
                     const cpu_set_t *cpus, struct error *err);

/* A port that is free now, and that no running job was given. 0 if there is none. */
int choose_port(struct daemon *daemon);
