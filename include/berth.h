/*
 * libberth: queue jobs on this machine's GPUs from C.
 *
 * A call that fails returns -1 or NULL, and fills the error if one is given. Lists of strings end
 * with NULL, and an empty one may be NULL. Options are those of the command line without their
 * dashes: "gpus=2", "gpu-mem=8G", "hold". Reports are JSON, as `--json` prints it; free() them.
 *
 * A client may be used by one thread at a time, and not across fork(). Nothing here prints, or
 * handles signals. If memory runs out, the process aborts.
 */
#ifndef BERTH_H
#define BERTH_H

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct berth;

struct berth_error {
    int refused;        /* the request was at fault, not the machine */
    char message[1024]; /* one line: the cause, then the cure */
};

/* "17" for a job or a batch. The third job of that batch is "17.3". */
struct berth_id {
    char text[32];
};

enum berth_outcome {
    BERTH_SUCCEEDED,
    BERTH_FAILED,    /* a job failed, or was cancelled */
    BERTH_UNFINISHED /* the time ran out first */
};

/* Flags for berth_results(). With neither, the lowest value that a job printed ranks it. */
enum berth_ranking {
    BERTH_RANK_HIGHEST = 1, /* higher is better */
    BERTH_RANK_LAST = 2     /* by a job's last value, not its best */
};

const char *berth_version(void);

/* Reads BERTH_HOME and BERTH_SIMULATE. The first call that needs the daemon starts it. */
struct berth *berth_open(struct berth_error *error);
void berth_close(struct berth *client);

/* Queues a command, to run with the caller's variables, folder, GPUs and CPUs as they are now. */
int berth_submit(struct berth *client, const char *const *options, const char *const *command,
                 struct berth_id *id, struct berth_error *error);

/* Queues a trial for each combination of `params`, such as "lr=0.1,0.01". With "skip-done" and
 * nothing left to run, the id is empty. */
int berth_sweep(struct berth *client, const char *const *options, const char *const *params,
                const char *const *command, struct berth_id *id, struct berth_error *error);

/* Returns a berth_outcome. A negative timeout waits for as long as it takes. */
int berth_wait(struct berth *client, const char *id, double timeout_seconds,
               struct berth_error *error);

/* These return once the request is stored. A cancelled job may take its grace period to end. */
int berth_cancel(struct berth *client, const char *id, struct berth_error *error);
int berth_hold(struct berth *client, const char *id, struct berth_error *error);
int berth_release(struct berth *client, const char *id, struct berth_error *error);
int berth_retry(struct berth *client, const char *id, int only_failed, struct berth_error *error);

/* An array of the jobs that `id` names or, for NULL, of every job. "log" is a job's output file. */
char *berth_jobs(struct berth *client, const char *id, struct berth_error *error);

/* The jobs that `id` names, best first by `metric`. Those with no value for it come last. */
char *berth_results(struct berth *client, const char *id, const char *metric, int ranking,
                    struct berth_error *error);

char *berth_why(struct berth *client, const char *id, struct berth_error *error);
char *berth_gpus(struct berth *client, struct berth_error *error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
