/*
 * The submitter's side of `--dask`: it packs the code, and asks the cluster whether it can run the
 * jobs, before the daemon is given the batch.
 */
#pragma once

#include "client/snapshot.h"
#include "model/cluster.h"
#include "model/request.h"
#include "sweep/trials.h"

/* A zeroed struct is a submission without --dask. The texts belong to the submission's options. */
struct cluster_draft {
    const char *address;
    json_t *tls;
    char *archive;  /* The file that cluster_pack_code() has written, or NULL. */
    json_t *survey; /* What cluster_survey() has found: {cpu_only, at_once, limited_by, notices}. */
};

/* Returns whether the option is --dask or one that goes with it, and takes it if so. */
bool cluster_take_option(struct cluster_draft *draft, const char *option);

/*
 * Returns the "code" of a batch whose jobs would run in `folder` here. Its members are:
 *
 *   folder, top    Where the jobs run on a machine that has the same files, and the project there.
 *   root, within   The real project folder, which has the data, and `folder` within the project.
 *   python_path    The folders of PYTHONPATH that lie in the project, each given as `within` is.
 *   archive        A file with a line that lists the project's files, and then their snapshot.
 *   live           The user asked for no snapshot, so the archive stands for the folder as it is.
 *   problem        Why there is no archive.
 *
 * If `taken` is empty, this takes a snapshot of its own.
 */
json_t *cluster_pack_code(struct cluster_draft *draft, const struct home *home, const char *folder,
                          const struct snapshot *taken, struct error *err);

/* Brings the archive of live code up to date. If the folder has gone, the old archive stays. */
int cluster_repack_code(const struct home *home, const json_t *code, struct error *err);

/*
 * Connects to the scheduler, and asks each machine whether it could run the first of the trials. It
 * refuses if there are machines but none could. Otherwise it makes the message one for the cluster.
 */
int cluster_survey(struct cluster_draft *draft, json_t *message, const struct trials *trials,
                   const struct request *request, struct error *err);

/* Adds what the survey found to the daemon's reply: the notices, and what a dry run reports. */
void cluster_complete_reply(const struct cluster_draft *draft, const struct request *request,
                            json_t *reply);

/* Frees the draft, and deletes its archive unless a batch was `queued`. */
void cluster_draft_close(struct cluster_draft *draft, bool queued);

/* Returns the Python that should have Dask. The caller frees the path. */
char *find_dask_python(struct error *err);
