#include "cli/retry_hint.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/output.h"
#include "client/filter.h"
#include "model/request.h"

/* So many failures are enough to go by. */
enum { MOST_SEEN = 250 };

/* GPUs of one model differ a little in what they can give. */
#define SAME_SIZE_MARGIN GIB

/* What the jobs that failed had. */
struct shortage {
    struct berth *client;
    int seen;
    json_t *gpus; /* The answer of client_gpus(), or NULL if the jobs ran elsewhere. */
    uint64_t bytes, needed;
    int gpu_count;
    double seconds;
};

static uint64_t capacity_of(const json_t *gpus, const json_t *uuid)
{
    json_t *gpu;
    size_t i;
    json_array_foreach (get(gpus, "gpus"), i, gpu)
        if (json_equal(get(gpu, "uuid"), uuid))
            return get_int(gpu, "memory_capacity");
    return 0;
}

static int note_failure(json_t *job, void *data, struct error *err)
{
    struct shortage *shortage = data;
    const char *lease = get_text(job, "lease"),
               *limit = options_value(get(job, "options"), "timeout");
    double seconds = 0;
    if (!get(job, "log")) /* A `berth run` cannot be retried. */
        return 0;
    if (streq(get_text(job, "reason"), job_reason_name(REASON_TIMEOUT))) {
        /* --idle-timeout gives the same reason. */
        if (limit && parse_duration("", limit, &seconds, NULL) == 0 &&
            get_real(job, "ended") - get_real(job, "started") >= seconds)
            shortage->seconds = MAX(shortage->seconds, seconds);
    } else if (!streq(lease, "auto")) { /* An auto job has tried any larger GPU by itself. */
        if (!shortage->gpus && !get(job, "dask"))
            shortage->gpus = client_gpus(shortage->client, NULL);
        uint64_t bytes =
            streq(lease, "share")
                ? (uint64_t)get_int(job, "gpu_mem")
                : capacity_of(shortage->gpus, json_array_get(get(job, "gpu_uuids"), 0));
        shortage->bytes = MAX(shortage->bytes, bytes);
        const json_t *last = json_array_get(get(job, "history"), get_int(job, "attempts") - 1);
        shortage->needed = MAX(shortage->needed, (uint64_t)get_int(last, "gpu_mem_needed"));
        shortage->gpu_count = json_array_size(get(job, "gpus"));
    }
    return ++shortage->seen < MOST_SEEN ? 0 : fail(err, "enough");
}

/*
 * A job may go on to need more than it was refused. So this returns the options for twice its
 * memory and a margin over that need, or else for the most that there is, or NULL.
 */
static char *more_memory(const struct shortage *shortage)
{
    uint64_t largest = 0,
             wanted = MAX(2 * shortage->bytes, shortage->needed + shortage->needed / 4);
    wanted = (wanted + GIB - 1) / GIB;
    json_t *gpus = get(shortage->gpus, "gpus"), *gpu;
    size_t i;
    json_array_foreach (gpus, i, gpu)
        largest =
            MAX(largest, get_bool(gpu, "allowed") ? (uint64_t)get_int(gpu, "memory_capacity") : 0);
    if (!gpus || wanted * GIB <= largest)
        return xasprintf("--gpu-mem %" PRIu64 "G", wanted);
    if (MAX(shortage->bytes + SAME_SIZE_MARGIN, shortage->needed) > largest)
        return NULL;
    bool all_alike = true;
    json_array_foreach (gpus, i, gpu)
        all_alike &= !get_bool(gpu, "allowed") ||
                     get_int(gpu, "memory_capacity") + SAME_SIZE_MARGIN > largest;
    return all_alike ? xasprintf("--gpus %d", shortage->gpu_count)
                     : xasprintf("--gpu-mem %" PRIu64 "G", largest / GIB);
}

static void suggest(struct berth *client, const char *id, const char *what, enum job_reason reason,
                    const char *options)
{
    json_t *view = client_show(client, id, NULL);
    say("to give more %s to what ran out of it: berth retry %s --reason %s %s", what, id,
        job_reason_name(reason), options);
    if (counts_in(get(view, "counts"), JOB_STATES_WAITING) > 0)
        say("the jobs that have not started may need that too: berth edit %s %s", id, options);
    json_decref(view);
}

void suggest_retries(struct berth *client, const char *id)
{
    struct job_filter filter = {.reasons = 1U << REASON_GPU_MEMORY | 1U << REASON_TIMEOUT};
    struct shortage shortage = {client};
    client_each_match(client, id, 0, &filter, note_failure, &shortage, NULL);
    char *memory = shortage.bytes ? more_memory(&shortage) : NULL;
    char *time = shortage.seconds > 0
                     ? xasprintf("--timeout %s", format_duration(MAX(2 * shortage.seconds, 1)).text)
                     : NULL;
    if (memory)
        suggest(client, id, "GPU memory", REASON_GPU_MEMORY, memory);
    if (time)
        suggest(client, id, "time", REASON_TIMEOUT, time);
    free(time);
    free(memory);
    json_decref(shortage.gpus);
}
