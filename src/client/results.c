#include "client/results.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"

/* An attempt that had its GPU to itself is charged for all of its length, less some rounding. */
#define UNSHARED_PART 0.9

/* The measured attempts stand for all if they took this part of the GPUs' time. */
#define LEAST_MEASURED_PART 0.75

static int add_job(json_t *job, void *jobs, struct error *err)
{
    (void)err;
    return json_array_append(jobs, job);
}

void results_choose_columns(struct results *results)
{
    const char *name;
    json_t *first, *varying = json_object();
    for (size_t i = 0; i < json_array_size(results->jobs); i++) {
        json_object_update_missing(results->metrics,
                                   get(json_array_get(results->jobs, i), "metrics"));
        json_object_update_missing(results->params,
                                   get(json_array_get(results->jobs, i), "params"));
    }
    json_object_foreach (results->params, name, first)
        for (size_t i = 0; i < json_array_size(results->jobs) && !get(varying, name); i++)
            if (json_array_size(results->jobs) == 1 ||
                !json_equal(get(get(json_array_get(results->jobs, i), "params"), name), first))
                put_bool(varying, name, true);
    json_decref(results->params);
    results->params = varying;
}

const json_t *results_value(const struct results *results, const json_t *job, const char *metric)
{
    const struct ranking *ranking = &results->ranking;
    bool best = ranking->metric && streq(ranking->metric, metric) && !ranking->last;
    return json_object_get(get(get(job, "metric_stats"), metric), !best               ? "last"
                                                                  : ranking->maximize ? "max"
                                                                                      : "min");
}

struct row {
    json_t *job;
    double sort_key;
    size_t position;
};

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->sort_key != b->sort_key)
        return a->sort_key < b->sort_key ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

/* A job with NaN or with no value comes last, whether higher or lower is better. */
static void rank(struct results *results)
{
    size_t count = json_array_size(results->jobs);
    struct row *rows = xcalloc(count, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        json_t *job = json_array_get(results->jobs, i);
        const json_t *value = results_value(results, job, results->ranking.metric);
        double sign = results->ranking.maximize ? -1 : 1;
        rows[i] = (struct row){
            job, json_is_number(value) ? sign * json_number_value(value) : INFINITY, i};
    }
    qsort(rows, count, sizeof *rows, compare_rows);
    json_t *ranked = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(ranked, rows[i].job);
    json_decref(results->jobs);
    results->jobs = ranked;
    free(rows);
}

static int refuse_metric(const struct results *results, const char *id, struct error *err)
{
    struct buffer names = {0};
    const char *name;
    json_t *value;
    json_object_foreach (results->metrics, name, value)
        buffer_printf(&names, "%s%s", names.length ? ", " : "", name);
    refuse(err, "no job of %s has printed '%s'; the metrics so far are: %s", id,
           results->ranking.metric, names.data);
    buffer_free(&names);
    return -1;
}

int results_load(struct results *results, struct berth *client, const char *id,
                 struct ranking ranking, struct error *err)
{
    *results = (struct results){json_array(), json_object(), json_object(), ranking};
    if (client_each_job(client, id, add_job, results->jobs, err) < 0)
        return -1;
    results_choose_columns(results);
    if (!ranking.metric)
        return 0;
    /* If no job has printed any metric, the name may be right and the trials just too early. */
    if (json_object_size(results->metrics) > 0 &&
        !json_object_get(results->metrics, ranking.metric))
        return refuse_metric(results, id, err);
    rank(results);
    return 0;
}

struct sharing_gain results_sharing_gain(const struct results *results)
{
    double alone = 0, measured = 0, kept = 0, restarted = 0;
    bool shared = false;
    for (size_t i = 0; i < json_array_size(results->jobs); i++) {
        const json_t *history = get(json_array_get(results->jobs, i), "history");
        for (size_t a = 0; a < json_array_size(history); a++) {
            const json_t *attempt = json_array_get(history, a);
            double used = get_real(attempt, "gpu_seconds");
            double length = get_real(attempt, "ended") - get_real(attempt, "started");
            shared |= used < UNSHARED_PART * length;
            if (!get(attempt, "gpu_seconds"))
                used = length;
            if (streq(get_text(attempt, "outcome"), "restarted")) {
                restarted += used;
                continue;
            }
            kept += used;
            alone += get_real(attempt, "seconds_alone");
            measured += get(attempt, "seconds_alone") ? used : 0;
        }
    }
    bool known = measured > 0 && measured >= LEAST_MEASURED_PART * kept;
    return (struct sharing_gain){shared, known ? alone / measured * kept / (kept + restarted) : 0};
}

void results_free(struct results *results)
{
    json_decref(results->jobs);
    json_decref(results->params);
    json_decref(results->metrics);
}
