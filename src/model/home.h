/* Where one daemon's files are. Every process works this out alike, from its environment. */
#pragma once

#include "base/strings.h"
#include "model/job.h"

#define PROTOCOL_VERSION 1

/* Marks the environment of a daemon and its helpers, which are never part of a job's tree. */
#define HELPER_VARIABLE "BERTH_HELPER_OF"

/* Added to the path of a log, the file that holds the curves of its metrics. */
#define CURVES_SUFFIX ".curves"

/* Added to the path of the database, with a time, when it is set aside. */
#define STORE_DAMAGED_SUFFIX ".damaged-"

struct home {
    char *root;       /* BERTH_HOME, or the default */
    char *user;       /* for all hosts: history and job folders. Apart for each simulation */
    char *store;      /* for this host and Slurm allocation: the database, logs and journals */
    char *runtime;    /* on local storage: sockets, locks and ledgers */
    char *simulation; /* the simulated machine's description, or NULL */
    char *simulator;  /* and the folder for its state */
    char *allocation; /* the Slurm job's id, or NULL */
};

/* Creates `root` and the runtime folders, and checks who owns them. */
int home_locate(struct home *home, struct error *err);

/* Creates the folders that hold the state, and checks that nobody else can reach into them. */
int home_check(const struct home *home, struct error *err);
void home_free(struct home *home);

/* Makes an environment lead to this home from any folder, and to its simulated driver if any. */
void home_export(const struct home *home, struct strings *env);

char *home_socket(const struct home *home);
