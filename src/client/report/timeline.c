#include "client/report/timeline.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "client/report/layout.h"
#include "model/curves.h"
#include "model/gpu.h"

/* A chart has about this many columns. An attempt that fills only a few is drawn at its peak. */
enum { COLUMNS = 500, LEAST_COLUMNS = 3 };

static double end_of(const json_t *attempt)
{
    return get(attempt, "ended") ? get_real(attempt, "ended") : clock_wall();
}

void timeline_cover(struct timeline *timeline, const json_t *job)
{
    json_t *attempt;
    size_t i;
    json_array_foreach (get(job, "history"), i, attempt) {
        double started = get_real(attempt, "started"), ended = end_of(attempt);
        timeline->from = timeline->from > 0 ? MIN(timeline->from, started) : started;
        timeline->to = MAX(timeline->to, ended);
    }
}

/* Only with its host does a UUID name one GPU, as simulated machines all have the same ones. */
static char *gpu_key(const json_t *job, const json_t *attempt, size_t index)
{
    const char *uuid = text_of(json_array_get(get(attempt, "gpu_uuids"), index));
    return get(job, "dask") ? xasprintf("%s %s", get_text(attempt, "host"), uuid) : xstrdup(uuid);
}

static json_t *gpu_keys(const json_t *job, const json_t *attempt)
{
    json_t *keys = json_array();
    for (size_t i = 0; i < json_array_size(get(attempt, "gpu_uuids")); i++)
        json_array_append_new(keys, json_owned_text(gpu_key(job, attempt, i)));
    return keys;
}

/*
 * It leaves out the points that end before `skipped` seconds. Returns NULL if there is no course.
 */
static json_t *describe_course(const char *path, double skipped, double column)
{
    struct course course;
    course_read(path, &course);
    course_thin(&course, course.count, column * 10);
    json_t *flat = course.count ? json_array() : NULL;
    for (size_t i = 0; i < course.count; i++) {
        const struct course_point *point = &course.points[i];
        if (i + 1 < course.count && point[1].tenths < skipped * 10)
            continue;
        json_array_append_new(flat, json_integer(point->tenths * INT64_C(100)));
        json_array_append_new(flat, json_integer(point->mib));
        json_array_append_new(flat, json_integer(point->load == UNKNOWN ? 0 : point->load));
    }
    return flat;
}

static void add_courses(json_t *json, const struct timeline *timeline, const json_t *job,
                        size_t index)
{
    const json_t *attempt = json_array_get(get(job, "history"), index);
    double started = get_real(attempt, "started");
    double column = (timeline->to - timeline->from) / COLUMNS;
    if (get(job, "dask") || end_of(attempt) - MAX(started, timeline->from) < LEAST_COLUMNS * column)
        return;
    for (size_t gpu = 0; gpu < json_array_size(get(attempt, "gpu_uuids")); gpu++) {
        char *path = course_path(timeline->logs, view_id(job), index + 1, gpu);
        json_t *course = describe_course(path, timeline->from - started, column);
        free(path);
        if (!course)
            return;
        if (!get(json, "courses"))
            put(json, "courses", json_array());
        json_array_append_new(get(json, "courses"), course);
    }
}

json_t *timeline_attempts(const struct timeline *timeline, const json_t *job)
{
    json_t *attempts = json_array(), *entry;
    size_t i;
    json_array_foreach (get(job, "history"), i, entry) {
        json_t *attempt = json_object();
        put_int(attempt, "from", (get_real(entry, "started") - timeline->origin) * 1000);
        put_int(attempt, "to", (end_of(entry) - timeline->origin) * 1000);
        put(attempt, "gpus", gpu_keys(job, entry));
        put_int(attempt, "peak", get_int(entry, "gpu_mem_peak"));
        if (get(entry, "utilization"))
            put_int(attempt, "load", get_int(entry, "utilization"));
        put_text(attempt, "outcome",
                 get(entry, "outcome") ? get_text(entry, "outcome") : "running");
        add_courses(attempt, timeline, job, i);
        json_array_append_new(attempts, attempt);
    }
    return attempts;
}

/* The attempts are all that tells of other machines' GPUs, so their capacity is unknown. */
static void add_gpus_elsewhere(json_t *by_key, const json_t *job)
{
    json_t *attempt, *index;
    size_t a, i;
    json_array_foreach (get(job, "history"), a, attempt)
        json_array_foreach (get(attempt, "gpus"), i, index) {
            json_t *entry = json_object();
            char *key = gpu_key(job, attempt, i);
            put_owned_text(entry, "label", json_to_text(index));
            put(entry, "host", json_inert(get_text(attempt, "host")));
            put(entry, "name", json_inert(get_text(attempt, "gpu_model")));
            put_int(entry, "capacity", 0);
            /* An attempt on GPUs of several models names them all, so another's name is better. */
            if (!get(by_key, key) || json_array_size(get(attempt, "gpus")) == 1)
                json_object_set_nocheck(by_key, key, entry);
            json_decref(entry);
            free(key);
        }
}

json_t *timeline_gpus(const json_t *gpus, const json_t *jobs)
{
    json_t *by_key = json_object(), *gpu, *job;
    size_t i;
    json_array_foreach (gpus, i, gpu) {
        json_t *entry = json_object();
        put_text(entry, "label", get_text(gpu, "label"));
        put(entry, "name", json_inert(get_text(gpu, "name")));
        put_int(entry, "capacity", get_int(gpu, "memory_capacity"));
        put(by_key, get_text(gpu, "uuid"), entry);
    }
    json_array_foreach (jobs, i, job)
        if (get(job, "dask"))
            add_gpus_elsewhere(by_key, job);
    return by_key;
}
