/*
 * libberth queues jobs on this machine's GPUs.
 *
 * A call that fails returns -1 or NULL, and fills in `error` unless that is NULL. A list of strings
 * ends with NULL, and an empty list may itself be NULL. Options are those of the command line
 * without their dashes: "gpus=2", "gpu-mem=8G", "hold". A call that returns char * returns JSON, as
 * `--json` prints it, unless its comment says otherwise. The caller must free() that string.
 *
 * Only one thread at a time may use a client, and a client must not be used across fork(). The
 * library prints nothing and handles no signals. If memory runs out, the process aborts.
 */
#ifndef BERTH_H
#define BERTH_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct berth;

struct berth_error {
    int refused;        /* nonzero if the request was at fault, and not the machine */
    char message[1024]; /* one line that gives the cause, and then the remedy */
};

/*
 * A job or a batch has an id such as "17". The third job of that batch is "17.3". A call
 * that takes an id also takes "last", or a name, which means the newest job or batch with that
 * name.
 */
struct berth_id {
    char text[32];
};

enum berth_outcome {
    BERTH_SUCCEEDED,
    BERTH_FAILED,    /* a job failed or was cancelled, or a sweep was halted */
    BERTH_UNFINISHED /* the time ran out first */
};

/* Flags for berth_results() and berth_report(). By default, a job ranks by its lowest value. */
enum berth_ranking {
    BERTH_RANK_HIGHEST = 1, /* higher is better */
    BERTH_RANK_LAST = 2     /* rank by a job's last value, not its best */
};

/* Flags for berth_remove() and berth_remove_older_than(). */
enum berth_removal {
    /* Delete each job's own folder (BERTH_JOB_DIR) too, and its snapshot if no other job has it. */
    BERTH_REMOVE_FOLDERS = 1
};

const char *berth_version(void);

/* Makes a client from BERTH_HOME and BERTH_SIMULATE. The daemon starts when a call needs it. */
struct berth *berth_open(struct berth_error *error);
void berth_close(struct berth *client);

/* Queues a command. It runs with the caller's current environment, folder, GPUs and CPUs. */
int berth_submit(struct berth *client, const char *const *options, const char *const *command,
                 struct berth_id *id, struct berth_error *error);

/*
 * Queues a batch with one job for each line of a file, as `berth submit --from` does. Each line is
 * a shell command. The path "-" means standard input. The id is empty if the option "shard" leaves
 * no line.
 */
int berth_submit_file(struct berth *client, const char *const *options, const char *path,
                      struct berth_id *id, struct berth_error *error);

/*
 * Queues a trial for each combination of `params`, such as "lr=0.1,0.01". The id is empty if the
 * option "skip-done" or "shard" leaves nothing to run.
 *
 * The option "file=PATH" runs a W&B sweep file. `params` and `command` may then be NULL. If they
 * are not, they override the file, as the other options do.
 */
int berth_sweep(struct berth *client, const char *const *options, const char *const *params,
                const char *const *command, struct berth_id *id, struct berth_error *error);

/*
 * Waits for a job or batch, and returns a berth_outcome. A negative timeout means no limit. berth
 * halts a sweep whose first trials all fail. A wait for its held trials, or for work that runs
 * after them, then returns BERTH_FAILED.
 */
int berth_wait(struct berth *client, const char *id, double timeout_seconds,
               struct berth_error *error);

/*
 * These calls return once the request is stored. A cancelled job may take its grace period to end.
 */
int berth_cancel(struct berth *client, const char *id, struct berth_error *error);
int berth_hold(struct berth *client, const char *id, struct berth_error *error);
int berth_release(struct berth *client, const char *id, struct berth_error *error);
int berth_retry(struct berth *client, const char *id, int only_failed, struct berth_error *error);

/*
 * These take the options of `berth edit`, such as "gpu-mem=16G" and "unset=timeout". They apply
 * them to what has not started, to running jobs that they end and queue again, and to finished jobs
 * that they queue again. For the last, "failed" or "reason=REASON" picks only such jobs.
 */
int berth_edit(struct berth *client, const char *id, const char *const *options,
               struct berth_error *error);
int berth_requeue(struct berth *client, const char *id, const char *const *options,
                  struct berth_error *error);
int berth_retry_with(struct berth *client, const char *id, const char *const *options,
                     struct berth_error *error);

/*
 * Forgets a job or a whole batch, and deletes its logs, as `berth rm` does. Waiting jobs are
 * cancelled first. It refuses if any of the jobs is running.
 */
int berth_remove(struct berth *client, const char *id, int flags, struct berth_error *error);

/*
 * Removes each job and batch that finished longer ago than `age`, a duration such as "30d". Returns
 * how many it removed, where a batch counts as one.
 */
int berth_remove_older_than(struct berth *client, const char *age, int flags,
                            struct berth_error *error);

/*
 * Starts no more jobs on the GPUs in `devices`, a list of indices or UUIDs such as "2,3". NULL
 * pauses the whole queue. Running jobs continue, and the pause survives a restart of the daemon.
 */
int berth_pause(struct berth *client, const char *devices, struct berth_error *error);

/*
 * Ends the pause of the GPUs in `devices`, and returns them to service after a hardware fault. NULL
 * resumes the queue and every GPU. Returns 1 if the whole queue is still paused, and otherwise 0.
 */
int berth_resume(struct berth *client, const char *devices, struct berth_error *error);

/*
 * Returns an array of the jobs that `id` names, or of every job if `id` is NULL. A job's "log"
 * member is the path of its output.
 */
char *berth_jobs(struct berth *client, const char *id, struct berth_error *error);

/*
 * Does the same for the jobs that match options of `berth ls`: "state=STATE", "reason=REASON" and
 * "name=NAME". Each may list several values with commas, or be repeated.
 */
char *berth_jobs_with(struct berth *client, const char *id, const char *const *options,
                      struct berth_error *error);

/*
 * Returns one job, or one batch as a whole, as `berth show` does. Its "expected_end" is a Unix
 * time, or null if berth has no grounds for one.
 */
char *berth_show(struct berth *client, const char *id, struct berth_error *error);

/*
 * Returns the output of one job's latest attempt, which is empty until the job starts. Unless
 * `tail` is negative, that is only so many last lines, as `berth logs --tail` prints them. Output
 * may hold any bytes, so `length` is set to their number unless it is NULL. A NUL follows them.
 */
char *berth_logs(struct berth *client, const char *id, long tail, size_t *length,
                 struct berth_error *error);

/*
 * Returns the jobs that `id` names, best first by `metric`. Each has a member "flaw", which is
 * null if the job is sound. Flawed jobs, such as those that failed or diverged, come after the
 * sound ones, and jobs with no value come last. If `metric` is NULL, the jobs stay in the order of
 * submission, and have no such member.
 */
char *berth_results(struct berth *client, const char *id, const char *metric, int ranking,
                    struct berth_error *error);

/*
 * Returns the page that `berth report` writes, as self-contained HTML in UTF-8. The jobs are ranked
 * as berth_results() ranks them.
 */
char *berth_report(struct berth *client, const char *id, const char *metric, int ranking,
                   struct berth_error *error);

/*
 * These do the same for a list of ids, with options of `berth results`: "min=METRIC", "max=METRIC",
 * "last", and any number of "where=NAME=VALUE" and "mean-over=PARAM". With "mean-over", each
 * element of the array is a group of trials, and not a job. berth_results_with() also takes
 * "top=N", which keeps only the first N elements.
 */
char *berth_results_with(struct berth *client, const char *const *ids, const char *const *options,
                         struct berth_error *error);
char *berth_report_with(struct berth *client, const char *const *ids, const char *const *options,
                        struct berth_error *error);

/* Returns an array with the "id", "metric_stats" and "curves" of each job that `id` names. */
char *berth_metrics(struct berth *client, const char *id, struct berth_error *error);

/*
 * Copies a job's own folder (BERTH_JOB_DIR) into `dest`, from whichever machine ran the job, as
 * `berth fetch` does. NULL means "berth-ID". The folder must be new, empty, or an earlier copy of
 * the same job. Each started job of a batch goes into a subfolder that is named by its id.
 *
 * Returns an object with that "folder", the ids of the "jobs", and "notices" for the user. If some
 * folders of a batch cannot be had, it copies the others and then fails. It needs GNU tar.
 */
char *berth_fetch(struct berth *client, const char *id, const char *dest,
                  struct berth_error *error);

/*
 * Returns an object whose "why" member says why a job waits, or how it ended. Its "expected_start"
 * is a Unix time, or null.
 */
char *berth_why(struct berth *client, const char *id, struct berth_error *error);

/* Returns an array with an object for each GPU. */
char *berth_gpus(struct berth *client, struct berth_error *error);

/*
 * Returns an object with the bytes that "logs", "job_folders" and "snapshots" take on disk. Its
 * "complete" is false if a folder could not be read. It looks at every file, so it can be slow.
 */
char *berth_disk_use(struct berth *client, struct berth_error *error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
