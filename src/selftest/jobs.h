/*
 * The self-test's jobs. Each is queued like any other job, and then connects to a socket to receive
 * requests. job/protocol.h lists them.
 */
#pragma once

#include "selftest/session.h"

/* A zeroed struct means that there is no job. */
struct test_job {
    struct session *session;
    const char *device; /* its GPU's label */
    struct label id;
    int listener;
    struct channel channel;
};

/* `lease` is an option such as "gpu-mem=auto". End the job afterwards, even on failure. */
int test_job_submit(struct test_job *job, struct session *session, const char *device,
                    const char *lease, char *const *command, struct error *err);

/* Waits for the job's next process to connect. It fails if another daemon has claimed the GPU. */
int test_job_accept(struct test_job *job, double seconds, struct error *err);

json_t *test_job_receive(struct test_job *job, double seconds, struct error *err);

/* Sends the request and returns the answer. It takes ownership of the request. */
json_t *test_job_ask(struct test_job *job, json_t *request, struct error *err);

/* Reads a numeric member of the job's view, which is what `berth show --json` gives. */
int test_job_number(struct test_job *job, const char *member, int64_t *value, struct error *err);
/* Waits for the job to end, and then returns its view. */
json_t *test_job_outcome(struct test_job *job, struct error *err);

/*
 * Tells the job to exit, and adds its first line of output to a failure's cause. That line is often
 * a warning from the guard. Only test_job_end() may follow.
 */
void test_job_quote(struct test_job *job, struct error *failure);

/* Closes the socket, which tells the job to exit. It cancels a job that does not. */
void test_job_end(struct test_job *job);
