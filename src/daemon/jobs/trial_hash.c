#include "daemon/jobs/trial_hash.h"

#include "base/text.h"
#include "daemon/jobs/job.h"

/* Sums of these do not depend on the order of their terms. */
uint64_t hash_pair(const char *name, const char *value)
{
    uint64_t hash = hash_text(hash_text(HASH_SEED, name), value);
    return hash_bytes(HASH_SEED, &hash, sizeof hash);
}

uint64_t hash_params(const json_t *params)
{
    uint64_t sum = 0;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)params, name, value)
        sum += hash_pair(name, text_of(value));
    return sum;
}

int64_t hash_settings(const struct request *request, const struct trials *trials)
{
    uint64_t sum = hash_pair("pass", trials_pass(trials));
    for (size_t i = 0; i < request->env.count; i++)
        sum += hash_pair("env", request->env.items[i]);
    return sum >> 1;
}

int64_t hash_job_settings(struct batch *batch, int64_t number)
{
    const struct trials *trials = batch_detail(batch)->trials;
    if (!batch->record.revised)
        return hash_settings(&batch->base.request, trials);
    struct job *job = job_open(batch, number);
    struct request request;
    request_parse(&request, job_attempt_options(job, job_last_attempt(&job->record)), NULL);
    int64_t hash = hash_settings(&request, trials);
    request_free(&request);
    job_close(job);
    return hash;
}
