/* Reads top's data from the daemon. The cost depends on the running jobs, not the queue's depth. */
#include <float.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/follow.h"
#include "cli/top/top.h"

enum { MOST_SUBMISSIONS = 200, RECENT_JOBS_SEARCHED = 200 };
#define LOG_BYTES (256 * KIB)

struct collector {
    struct berth *client;
    json_t *running; /* an object whose keys are the jobs' ids */
    json_t *waiting;
    size_t seen;
};

static void collect_if_running(struct collector *collector, json_t *job)
{
    if (streq(get_text(job, "state"), "running"))
        put(collector->running, get_text(job, "id"), json_incref(job));
}

static int collect_from_page(json_t *job, void *collector, struct error *err)
{
    (void)err;
    collect_if_running(collector, job);
    return 0;
}

static void collect_running_after(struct collector *collector, const json_t *batch, int64_t after)
{
    json_t *request = message_create("jobs");
    put_text(request, "id", get_text(batch, "id"));
    put_int(request, "after", after);
    put_bool(request, "only_running", true);
    client_walk_pages(collector->client, request, collect_from_page, collector, NULL);
}

/*
 * No GPU lists a batch's CPU jobs. Jobs start in order, so the running ones are among the last that
 * started.
 */
static void find_cpu_jobs(struct collector *collector, const json_t *batch)
{
    const json_t *counts = get(batch, "counts");
    int64_t begun = get_int(batch, "size") - counts_in(counts, JOB_STATES_WAITING);
    collect_running_after(collector, batch, MAX(begun - RECENT_JOBS_SEARCHED, 0));
}

static int collect_submission(json_t *view, void *data, struct error *err)
{
    struct collector *collector = data;
    if (++collector->seen > MOST_SUBMISSIONS)
        return fail(err, "enough");
    const json_t *counts = get(view, "counts");
    enum job_state state = job_state_named(get_text(view, "state"));
    if (job_state_in(state, JOB_STATES_WAITING) || counts_in(counts, JOB_STATES_WAITING))
        json_array_append(collector->waiting, view);
    if (!view_is_batch(view))
        collect_if_running(collector, view);
    else if (state == JOB_RUNNING && get(view, "dask"))
        collect_running_after(collector, view, 0); /* A slow machine's may be far behind. */
    else if (state == JOB_RUNNING && streq(get_text(view, "lease"), "cpu"))
        find_cpu_jobs(collector, view);
    return 0;
}

/* A job's view has its current memory use, while the GPU's view has that of the last sample. */
static void collect_gpu_jobs(struct collector *collector, const json_t *gpu)
{
    size_t i;
    json_t *entry;
    json_array_foreach (get(gpu, "jobs"), i, entry) {
        const char *id = get_text(entry, "id");
        json_t *job = json_incref(get(collector->running, id));
        if (!job)
            collect_if_running(collector, job = client_show(collector->client, id, NULL));
        if (get(job, "gpu_mem_used"))
            put_int(entry, "gpu_mem_used", get_int(job, "gpu_mem_used"));
        json_decref(job);
    }
}

static uint64_t submit_order(const json_t *job)
{
    struct job_id id = {0};
    job_id_parse(get_text(job, "id"), &id, NULL);
    return job_id_key(id);
}

static json_t *sort_by_submission(json_t *jobs)
{
    json_t *rows = json_array(), *job;
    const char *id;
    json_object_foreach (jobs, id, job) {
        size_t at = json_array_size(rows);
        while (at > 0 && submit_order(json_array_get(rows, at - 1)) > submit_order(job))
            at--;
        json_array_insert(rows, at, job);
    }
    return rows;
}

/* Takes ownership of the rows. */
static void replace_rows(struct top *top, json_t *rows)
{
    const char *id = get_text(json_array_get(top->rows, top->selected), "id");
    size_t count = json_array_size(rows);
    top->selected = MIN(top->selected, count ? count - 1 : 0);
    for (size_t i = 0; i < count; i++)
        if (streq(get_text(json_array_get(rows, i), "id"), id))
            top->selected = i;
    json_decref(top->rows);
    top->rows = rows;
}

static int read_jobs(struct top *top, struct error *err)
{
    json_t *machine = client_gpus(top->client, err);
    if (!machine)
        return -1;
    json_decref(top->machine);
    top->machine = machine;
    struct collector collector = {top->client, json_object(), json_array()};
    int result = client_each_submission(top->client, DBL_MAX, collect_submission, &collector, err);
    top->truncated = collector.seen > MOST_SUBMISSIONS;
    for (size_t g = 0; g < json_array_size(get(top->machine, "gpus")); g++)
        collect_gpu_jobs(&collector, json_array_get(get(top->machine, "gpus"), g));
    json_t *rows = sort_by_submission(collector.running);
    top->running = json_array_size(rows);
    json_array_extend(rows, collector.waiting);
    replace_rows(top, rows);
    json_decref(collector.running);
    json_decref(collector.waiting);
    return top->truncated ? 0 : result;
}

/* The log is not reloaded while the user has scrolled back, so that the lines stay in place. */
static void read_log(struct top *top)
{
    json_t *job = client_show(top->client, get_text(top->target, "id"), NULL);
    if (job) {
        json_decref(top->target);
        top->target = job;
    }
    if (top->scrolled)
        return;
    strings_free(&top->log);
    read_log_tail(get_text(top->target, "log"), LOG_BYTES, &top->log);
}

int top_data_read(struct top *top, struct error *err)
{
    if (top->page == PAGE_JOBS)
        return read_jobs(top, err);
    read_log(top);
    return 0;
}

const char *top_data_why(struct top *top, json_t *row)
{
    if (!get(row, "why")) {
        json_t *answer = client_why(top->client, get_text(row, "id"), NULL);
        put_text(row, "why", get_text(answer, "why"));
        json_decref(answer);
    }
    /* The row already shows the id, so "job ID " is dropped. */
    const char *why = get_text(row, "why"), *id = skip_prefix(why, "job ");
    return id && strchr(id, ' ') ? strchr(id, ' ') + 1 : why;
}

void top_data_free(struct top *top)
{
    json_decref(top->machine);
    json_decref(top->rows);
    json_decref(top->target);
    strings_free(&top->log);
    free(top->message);
    free(top->outage);
}
