/*
 * The attempts that are running, and the leases that they hold. This folder starts, measures,
 * resizes and ends them. dispatch/ chooses which job starts and how a lease is resized, and it
 * learns of changes here through events.
 */
#pragma once

#include "daemon/attempts/accounts.h"
#include "daemon/cluster/cluster.h"
#include "daemon/jobs/bulk.h"
#include "daemon/keepers/keepers.h"
#include "daemon/monitor/monitor.h"
#include "keeper/tree.h"
#include "sched/durations.h"

struct attempts {
    struct loop *loop;
    const struct machine *machine;
    struct jobs *jobs;
    struct monitor *monitor;
    struct keepers *keepers;
    struct clusters *clusters; /* This has the attempts that run on other machines. */

    struct list running;           /* In the order in which they started. */
    struct map by_job;             /* The same attempts, by job_id_key(). */
    struct map foreground_keepers; /* Each `berth run` that may yet run its job, by job_id_key(). */
    ev_timer stopped_timer;        /* It runs while one of those is stopped. */
    struct accounts accounts;
    struct durations durations;
    double durations_saved_at;
    bool durations_unsaved;
    int last_port;
};

#define attempts_each(each, attempts) list_each (each, &(attempts)->running, struct attempt, link)

struct attempt {
    struct attempts *owner;
    struct job *job;
    struct request request; /* The options that it runs with. */
    struct keeper_link *keeper;
    struct link link;
    struct active_lease active;
    char token[80];
    char *stop_note; /* Why it was stopped to run again, or NULL if its keeper can tell. */
    struct held_claims claims; /* The keeper holds the same claims, so they outlive the daemon. */
    struct ledger *ledger;     /* The keeper's ledger, or NULL if the job runs without the guard. */

    /* accounts.c and host.c measure these. */
    uint64_t held_before[MAX_GPUS]; /* What its ledger showed when the last sample was asked for. */
    uint64_t measured;       /* The most on any of its own GPUs, even if the guard missed it. */
    int escapes;             /* How many samples in a row showed memory outside its ledger. */
    uint32_t contexts_sized; /* How many contexts it had when their size was last inferred. */
    struct needs needs;
    int load_samples;
    double gpu_active_at;
    double cpu_seconds, cpu_measured_at;
    double quiet_since; /* When its keeper last saw activity, or 0 while there is some. */

    /* elastic.c keeps these for an auto lease. */
    uint64_t ceiling, card_refusals;
    uint64_t stalled_need;   /* The use at which the GPU itself last refused an allocation. */
    bool denied;             /* The ceiling is lowered until the waiting allocation has failed. */
    uint64_t sample_needed;  /* The lease may not grow before this sample has come. */
    bool optional_workspace; /* The job has taken a workspace that it could have done without. */

    /* recovery.c uses these once the keeper cannot be reached. */
    ev_timer poll_timer;
    struct tree tree;
    double kill_at;
};

/* Makes the attempt for the job's newest record, which has its options. It has no keeper yet. */
struct attempt *attempt_create(struct attempts *attempts, struct job *job,
                               struct active_lease active);
void attempt_destroy(struct attempt *attempt);

static inline struct attempt_record *attempt_record(const struct attempt *attempt)
{
    return job_last_attempt(&attempt->job->record);
}

static inline struct attempt *attempt_of_lease(struct active_lease *active)
{
    return (struct attempt *)((char *)active - offsetof(struct attempt, active));
}

/* Each of these returns NULL if no such attempt is running. */
struct attempt *attempt_of_job(const struct attempts *attempts, struct job_id id);
struct attempt *attempt_of_token(const struct attempts *attempts, const char *token);
struct attempt *attempt_parent(const struct attempt *attempt);

/* Whether the attempt divides the parent's lease from outside the parent's process tree. */
bool attempt_is_queued_inside(const struct attempt *attempt, const struct attempt *parent);

/* Returns the process whose descendants use the lease. */
pid_t attempt_root(const struct attempt *attempt);

/* Returns the names of the claims for this lease. An attempt inside another has none. */
json_t *attempt_claim_names(const struct attempt *attempt, const struct lease *lease);

/* Asks the keeper to end the attempt. The first reason stands, unless this is a cancellation. */
void attempt_stop(struct attempt *attempt, enum stop why);

/* Does that so that the job runs again later. It takes over the note, which tells the user why. */
void attempt_stop_for_now(struct attempt *attempt, enum stop why, char *note);

/* Whether it is being ended for good. Only its keeper knows that for certain at a time limit. */
bool attempt_is_doomed(const struct attempt *attempt);

/* Gives the attempt another --timeout, or none for NULL. Its keeper must be able to take it. */
void attempt_set_timeout(struct attempt *attempt, const char *duration);

/* Sends the keeper the time limit that is in the attempt's options. */
void attempt_send_timeout(struct attempt *attempt);

/* Sends the keeper the stop that is in the attempt's record. */
void attempt_send_stop(struct attempt *attempt);

/* Notes for how long the keeper has seen no activity, and applies --idle-timeout. */
void attempt_note_quiet(struct attempt *attempt, double seconds);

/* The attempt is reported as idle after this long without output, CPU or GPU activity. */
double idle_flag_seconds(const struct attempt *attempt);

/* Returns for how long the attempt has been idle, or 0 if that is too short to report. */
double attempt_idle_seconds(const struct attempt *attempt);
