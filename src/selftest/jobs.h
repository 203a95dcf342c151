/*
 * The self-test's jobs. Each goes through the queue like any other, and then connects to a socket
 * of ours, on which it is told what to do. job/main.c lists the requests.
 */
#pragma once

#include "selftest/session.h"

/* A zeroed struct is no job. */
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

/* Waits for the job's next process to connect. It gives up if the GPU has gone to somebody else. */
int test_job_accept(struct test_job *job, double seconds, struct error *err);

json_t *test_job_receive(struct test_job *job, double seconds, struct error *err);

/* Takes over the request. */
json_t *test_job_ask(struct test_job *job, json_t *request, struct error *err);

/* The job as `berth show --json` gives it. */
json_t *test_job_view(struct test_job *job, struct error *err);

/* The same, once it has ended. */
json_t *test_job_outcome(struct test_job *job, struct error *err);

/* Adds the job's first line of output, if any, to a failure's cause. It is often the guard's. */
void test_job_quote(struct test_job *job, struct error *failure);

/* Hangs up, which tells the job to leave, and cancels it if it does not. */
void test_job_end(struct test_job *job);
