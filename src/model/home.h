/* Where one daemon's files are. Every berth process derives the same paths from its environment. */
#pragma once

#include "base/strings.h"
#include "model/job.h"

#define PROTOCOL_VERSION 1

/* The daemon, its keepers and its probe have this variable. They are never part of a job's tree. */
#define HELPER_VARIABLE "BERTH_HELPER_OF"

/* A log's path with this suffix is the file that holds the curves of its metrics. */
#define CURVES_SUFFIX ".curves"

/* A damaged store is renamed to its path with this suffix and the time. */
#define STORE_DAMAGED_SUFFIX ".damaged-"

/* A daemon that cannot start because of an outage ends its message with a zero byte and this. */
#define OUTAGE_MARK "outage"

struct home {
    char *root;       /* BERTH_HOME, or its default. */
    char *user;       /* The history and job folders. All hosts share it, but simulations do not. */
    char *store;      /* The database, logs and journals of this host and Slurm allocation. */
    char *runtime;    /* The sockets, locks and ledgers, on local storage. */
    char *simulation; /* The description of the simulated machine, or NULL. */
    char *simulator;  /* The folder that holds that machine's state. */
    char *allocation; /* The Slurm job's id, or NULL. */
    int restarts;     /* How many times Slurm has requeued that job. */
};

/* Creates `root` and the runtime folders, and checks who owns them. */
int home_locate(struct home *home, struct error *err);

/* Creates the folders that hold the state, and checks that nobody else can reach into them. */
int home_check(const struct home *home, struct error *err);

/*
 * Checks that the folders of the store and of the jobs can be written, and have room. Only a
 * thorough check, which always writes a file, can notice a quota.
 */
int home_check_room(const struct home *home, bool thorough, struct error *err);
void home_free(struct home *home);

/* Sets the variables by which a process in any folder finds this home and its simulated driver. */
void home_export(const struct home *home, struct strings *env);

/*
 * Returns a descriptor that holds a lock in the runtime folder. errno is EWOULDBLOCK if another
 * process has it. The file is never removed, so all lock the same one.
 */
int home_lock(const struct home *home, const char *name, struct error *err);

char *home_socket(const struct home *home);

/* While this file exists, no daemon starts by itself at the end of an outage. */
char *home_stop_mark(const struct home *home);
