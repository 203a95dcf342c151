/*
 * A delegation is one of our jobs that a machine has been sent. It is stored before it is sent, and
 * its token names it there, so killing a process on either side cannot run the job twice.
 *
 * The job stays queued until the machine reports a start. Each attempt that the machine makes then
 * becomes one of the job's own, and the delegation ends when the machine's job does.
 */
#pragma once

#include "daemon/cluster/cluster.h"

/* What the store keeps of a delegation. */
struct delegation_record {
    char *token, *job;
    json_t *cluster; /* An encoded cluster_spec. */
    char *machine, *host;
    char *remote;         /* The job's id on the machine, once it has reported that. */
    int earlier_attempts; /* How many attempts the job had before. */
    int revision;         /* That of the job when it was sent. */
    json_t *options;      /* As in struct attempt_record. */
    bool new_timeout;     /* The machine must be told of the time limit in those options. */
    enum stop stop;
    double abandoned; /* Since this wall time it only waits to be cancelled on the machine. */

    /* If it was abandoned for silence, the job had this many attempts then. */
    struct optional_int attempts_at_silence;
};

struct delegation {
    struct delegation_record record;
    struct cluster_machine *machine;
    struct link link;
    struct job_id job;
    bool running;     /* The job is running under this delegation. */
    bool fresh;       /* No relay but the present one has known of it. */
    bool withdrawing; /* The machine is asked to give the job back, unless it has started. */
    json_t *status;   /* The "why", "cause" and "figures" of the latest report, or NULL. */
};

#define delegations_each(each, machine)                                                            \
    list_each (each, &(machine)->delegations, struct delegation, link)

void delegation_create(struct cluster_machine *machine, const struct job *job);
void delegation_destroy(struct delegation *delegation);

/* Takes up the delegations in the store. Call it once the unfinished batches are open. */
void delegations_recover(struct clusters *clusters);

/* Returns NULL if the job has none. */
struct delegation *delegation_of_job(const struct clusters *clusters, struct job_id id);

/* Whether its job waits in the machine's queue, or is on its way there. */
static inline bool delegation_is_waiting(const struct delegation *delegation)
{
    return !delegation->running && delegation->record.abandoned == 0;
}

/* Returns the job, which the caller closes, or NULL if the delegation no longer stands for one. */
struct job *delegation_open_job(const struct delegation *delegation);

/* Returns the revision that the job was sent with, or NULL if its batch has finished. */
struct revision *delegation_revision(const struct delegation *delegation);

/* Whether the job has been given other options since it was sent. */
bool delegation_is_outdated(const struct delegation *delegation, const struct job *job);

/* Gives a running job another --timeout, or none for NULL. */
void delegation_set_timeout(struct delegation *delegation, const struct job *job,
                            const char *duration);

/* Has a running job ended. The first reason stands, unless this is a cancellation. */
void delegation_stop(struct delegation *delegation, enum stop why);
void delegation_withdraw(struct delegation *delegation);

/*
 * Frees the job to run elsewhere, and has the machine cancel its own job when it next answers. An
 * attempt that is running is lost, for the given cause.
 */
void delegation_abandon(struct delegation *delegation, const char *cause);

/*
 * Abandons a delegation whose machine is silent. If that machine returns with the job done, before
 * the job has started anywhere else, the result counts after all.
 */
void delegation_give_up(struct delegation *delegation, const char *cause);

/* Applies what the machine says of its job: see requests/for_head.c. This may destroy it. */
void delegation_apply_report(struct delegation *delegation, const json_t *report);
