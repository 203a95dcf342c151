/*
 * The head's side of `--dask`. This folder delegates queued jobs to the machines of a Dask cluster,
 * and copies their attempts into the jobs' records. Those jobs take nothing of this machine.
 *
 * Each cluster has a relay, a Python process that carries plans to the machines and brings their
 * reports back. Both state the whole truth, so either may be lost or repeated.
 */
#pragma once

#include "daemon/jobs/revision.h"
#include "daemon/loop/peer.h"

struct clusters {
    struct jobs *jobs;
    struct list all;
    struct map by_job; /* The delegations that are not abandoned, by job_id_key(). */
    bool changed;      /* Something has happened that may let a job be delegated. */
    ev_timer tick;
};

struct cluster {
    struct clusters *owner;
    struct link link;
    struct cluster_spec spec;
    uint64_t key;
    struct peer relay;
    double restart_at; /* No relay is started before this steady time. */
    double needed_at;  /* When it last had work. */
    char *problem;     /* Why no machine can be reached, or NULL. */
    bool all_known;    /* Every worker that the scheduler lists has answered, or has failed to. */
    struct list machines;
};

/* Another daemon, or one lease of a daemon, that runs jobs for us. */
struct cluster_machine {
    struct cluster *cluster;
    struct link link;
    char *id, *host;
    bool present;    /* It answers, and takes new jobs. */
    double heard_at; /* When it last answered. */
    double silence;  /* For how long other machines have answered since then. */
    struct list delegations, fits;
    json_t *probes;    /* The keys of the fits about which it is being asked. */
    bool plan_changed; /* The relay must be sent its plan again. */
};

/* What we know of how one revision of a batch fares on one machine. */
struct fit {
    struct link link;
    int64_t key;
    int generation; /* That of the revision, when the rest was learned. */
    bool probed;
    char *refusal;         /* Why the machine cannot run the batch's jobs, or NULL. */
    bool room;             /* One of them would start there at once. */
    bool proven;           /* One of them has succeeded there. */
    int quick_failures;    /* How many have failed there soon after they first started. */
    bool has_failed_often; /* There have been as many of those as batch_first_trials() gives. */
};

/*
 * A fit has the revision_key() of its revision. This returns that revision, or NULL if it has gone.
 */
struct revision *revision_of_fit(const struct clusters *clusters, int64_t key);

/* The `find` functions return NULL where the `open` functions make a new item. */
struct cluster *cluster_find(const struct clusters *clusters, uint64_t key);
struct cluster *cluster_open(struct clusters *clusters, const struct cluster_spec *spec);
struct cluster_machine *cluster_machine_find(const struct cluster *cluster, const char *id);
struct cluster_machine *cluster_machine_open(struct cluster *cluster, const char *id,
                                             const char *host);
struct fit *fit_open(struct cluster_machine *machine, int64_t key);

/* A cluster must have no machines left, and a machine no delegations. */
void cluster_destroy(struct cluster *cluster);
void cluster_machine_destroy(struct cluster_machine *machine);
void fit_destroy(struct cluster_machine *machine, struct fit *fit);

/* Either text may be NULL. */
void cluster_set_problem(struct cluster *cluster, const char *problem);
void fit_set_refusal(struct fit *fit, const char *refusal);

/*
 * Whether the batch's jobs all fail at once on this machine while another may do better. Such a
 * machine would otherwise take most of a sweep, as it always has room.
 */
bool fit_is_failing(struct cluster_machine *machine, int64_t key);

#define clusters_each(each, clusters) list_each (each, &(clusters)->all, struct cluster, link)
#define machines_each(each, cluster)                                                               \
    list_each (each, &(cluster)->machines, struct cluster_machine, link)
