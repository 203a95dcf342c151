/* What top asks the daemon. The cost follows what runs, not the depth of the queue. */
#include <float.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/follow.h"
#include "cli/top/top.h"

enum { MOST_SUBMISSIONS = 200, LOOK_BACK = 200 };
#define LOG_BYTES (256 * KIB)

struct gathering {
    struct berth *client;
    json_t *running; /* by id */
    json_t *waiting;
    size_t seen;
};

static void note_if_running(struct gathering *gathering, json_t *job)
{
    if (streq(get_text(job, "state"), "running"))
        put(gathering->running, get_text(job, "id"), json_incref(job));
}

/* No GPU names these. Jobs start in order, so the running ones are near the last to have begun. */
static void find_cpu_jobs(struct gathering *gathering, const json_t *batch)
{
    const json_t *counts = get(batch, "counts");
    int64_t begun = get_int(batch, "size") - get_int(counts, "queued") - get_int(counts, "held");
    json_t *request = message_create("jobs");
    put_text(request, "id", get_text(batch, "id"));
    put_int(request, "after", MAX(begun - LOOK_BACK, 0));
    json_t *answer = client_call(gathering->client, request, NULL);
    for (size_t i = 0; i < json_array_size(get(answer, "page")); i++)
        note_if_running(gathering, json_array_get(get(answer, "page"), i));
    json_decref(answer);
}

static int note_submission(json_t *view, void *data, struct error *err)
{
    struct gathering *gathering = data;
    if (++gathering->seen > MOST_SUBMISSIONS)
        return fail(err, "enough");
    const json_t *counts = get(view, "counts");
    enum job_state state = job_state_named(get_text(view, "state"));
    if (state < JOB_RUNNING || get_int(counts, "queued") || get_int(counts, "held"))
        json_array_append(gathering->waiting, view);
    if (!view_is_batch(view))
        note_if_running(gathering, view);
    else if (state == JOB_RUNNING && streq(get_text(view, "lease"), "cpu"))
        find_cpu_jobs(gathering, view);
    return 0;
}

/* A job's own view has its use of this instant, where the GPU's has that of the last sample. */
static void note_tenants(struct gathering *gathering, const json_t *gpu)
{
    size_t i;
    json_t *tenant;
    json_array_foreach (get(gpu, "jobs"), i, tenant) {
        const char *id = get_text(tenant, "id");
        json_t *job = json_incref(get(gathering->running, id));
        if (!job)
            note_if_running(gathering, job = client_show(gathering->client, id, NULL));
        if (get(job, "gpu_mem_used"))
            put_int(tenant, "gpu_mem_used", get_int(job, "gpu_mem_used"));
        json_decref(job);
    }
}

static uint64_t seniority(const json_t *job)
{
    struct job_id id = {0};
    job_id_parse(get_text(job, "id"), &id, NULL);
    return job_id_key(id);
}

static json_t *in_order(json_t *jobs)
{
    json_t *rows = json_array(), *job;
    const char *id;
    json_object_foreach (jobs, id, job) {
        size_t at = json_array_size(rows);
        while (at > 0 && seniority(json_array_get(rows, at - 1)) > seniority(job))
            at--;
        json_array_insert(rows, at, job);
    }
    return rows;
}

/* Takes over the rows. */
static void show_rows(struct top *top, json_t *rows)
{
    const char *id = get_text(json_array_get(top->rows, top->chosen), "id");
    size_t count = json_array_size(rows);
    top->chosen = MIN(top->chosen, count ? count - 1 : 0);
    for (size_t i = 0; i < count; i++)
        if (streq(get_text(json_array_get(rows, i), "id"), id))
            top->chosen = i;
    json_decref(top->rows);
    top->rows = rows;
}

static int read_jobs(struct top *top, struct error *err)
{
    json_decref(top->machine);
    if (!(top->machine = client_gpus(top->client, err)))
        return -1;
    struct gathering gathering = {top->client, json_object(), json_array()};
    int result = client_each_submission(top->client, DBL_MAX, note_submission, &gathering, err);
    top->more = gathering.seen > MOST_SUBMISSIONS;
    for (size_t g = 0; g < json_array_size(get(top->machine, "gpus")); g++)
        note_tenants(&gathering, json_array_get(get(top->machine, "gpus"), g));
    json_t *rows = in_order(gathering.running);
    top->running = json_array_size(rows);
    json_array_extend(rows, gathering.waiting);
    show_rows(top, rows);
    json_decref(gathering.running);
    json_decref(gathering.waiting);
    return top->more ? 0 : result;
}

/* A reader who has scrolled back keeps the lines that they are reading. */
static void read_log(struct top *top)
{
    json_t *job = client_show(top->client, get_text(top->subject, "id"), NULL);
    if (job) {
        json_decref(top->subject);
        top->subject = job;
    }
    if (top->scrolled)
        return;
    strings_free(&top->log);
    read_log_tail(get_text(top->subject, "log"), LOG_BYTES, &top->log);
}

int scene_read(struct top *top, struct error *err)
{
    if (top->page == PAGE_JOBS)
        return read_jobs(top, err);
    read_log(top);
    return 0;
}

const char *scene_why(struct top *top, json_t *row)
{
    if (!get(row, "why")) {
        json_t *answer = client_why(top->client, get_text(row, "id"), NULL);
        put_text(row, "why", get_text(answer, "why"));
        json_decref(answer);
    }
    /* The row names the job already. */
    const char *why = get_text(row, "why"), *id = skip_prefix(why, "job ");
    return id && strchr(id, ' ') ? strchr(id, ' ') + 1 : why;
}

void scene_free(struct top *top)
{
    json_decref(top->machine);
    json_decref(top->rows);
    json_decref(top->subject);
    strings_free(&top->log);
    free(top->message);
}
