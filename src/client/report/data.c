#include "client/report/data.h"

#include <math.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "client/curves.h"
#include "client/describe.h"
#include "model/request.h"

/* The curves share this many points, so that the page stays small however many trials it has. */
enum { MOST_POINTS = 300000, LEAST_POINTS = 8, MOST_CHARTS = 12, MOST_COUNTERS = 3 };

static json_t *inert(const char *text)
{
    return json_owned_text(text_inert(text));
}

/* This frees the texts. */
static void put_list(json_t *data, const char *key, struct strings *texts)
{
    json_t *list = json_array();
    for (size_t i = 0; i < texts->count; i++)
        json_array_append_new(list, inert(texts->items[i]));
    put(data, key, list);
    strings_free(texts);
}

/* Six digits are more than a chart can show, and take a third of the space. */
static json_t *round_for_chart(const json_t *number)
{
    return json_is_real(number) ? json_number(strtod(describe_number(number).text, NULL))
           : number             ? json_incref((json_t *)number)
                                : json_null();
}

/* Returns [step, value, step, value, ...]. The first and last points are always kept. */
static json_t *downsample(const json_t *points, size_t most)
{
    json_t *flat = json_array();
    size_t count = json_array_size(points), kept = MIN(count, most);
    for (size_t i = 0; i < kept; i++) {
        const json_t *point = json_array_get(points, i ? i * (count - 1) / (kept - 1) : 0);
        json_array_append(flat, json_array_get(point, 0));
        json_array_append_new(flat, round_for_chart(json_array_get(point, 1)));
    }
    return flat;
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

/* Times are in milliseconds since `origin`. */
static json_t *describe_attempts(const json_t *job, double origin)
{
    json_t *attempts = json_array(), *entry;
    size_t i;
    json_array_foreach (get(job, "history"), i, entry) {
        json_t *attempt = json_object();
        double end = get(entry, "ended") ? get_real(entry, "ended") : clock_wall();
        put_int(attempt, "from", (get_real(entry, "started") - origin) * 1000);
        put_int(attempt, "to", (end - origin) * 1000);
        put(attempt, "gpus", gpu_keys(job, entry));
        put_int(attempt, "peak", get_int(entry, "gpu_mem_peak"));
        put_text(attempt, "outcome",
                 get(entry, "outcome") ? get_text(entry, "outcome") : "running");
        json_array_append_new(attempts, attempt);
    }
    return attempts;
}

struct layout {
    const struct results *results;
    struct strings params, metrics;
    struct strings charted;  /* the metrics that get a chart */
    struct strings counters; /* the metrics that may be a chart's axis, other than the step */
    const char *step;        /* the metric that counts the steps, or NULL if no job reports it */
    size_t points;           /* the most points in one curve */
    double submitted;        /* the time of the first submission */
};

static json_t *describe_curves(const json_t *saved, const struct strings *names, size_t points)
{
    json_t *curves = json_array();
    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(curves, downsample(get(saved, names->items[i]), points));
    return curves;
}

/* Returns what a trial and a group have in common. */
static json_t *describe_row(const struct layout *layout, const json_t *row)
{
    json_t *json = json_object(), *params = json_array(), *metrics = json_array();
    for (size_t i = 0; i < layout->params.count; i++)
        json_array_append_new(params, inert(get_text(get(row, "params"), layout->params.items[i])));
    for (size_t i = 0; i < layout->metrics.count; i++) {
        const json_t *value =
            ranking_value(&layout->results->ranking, row, layout->metrics.items[i]);
        json_array_append_new(metrics,
                              json_is_null(value) ? json_text("nan") : round_for_chart(value));
    }
    put(json, "params", params);
    put(json, "metrics", metrics);
    put(json, "flaw", json_incref(get(row, "flaw")));
    return json;
}

static json_t *describe_trial(const struct layout *layout, const json_t *job)
{
    json_t *trial = describe_row(layout, job), *saved = client_curves(job);
    put_text(trial, "id", get_text(job, "id"));
    put_text(trial, "state", describe_state(job).text);
    if (results_use_dask(layout->results))
        put(trial, "host", inert(get(job, "started") ? get_text(job, "host") : ""));
    put(trial, "curves", describe_curves(saved, &layout->charted, layout->points));
    put(trial, "counters", describe_curves(saved, &layout->counters, layout->points));
    put(trial, "attempts", describe_attempts(job, layout->submitted));
    json_decref(saved);
    return trial;
}

static json_t *describe_setting(const struct layout *layout, const json_t *group)
{
    const struct results *results = layout->results;
    json_t *setting = describe_row(layout, group), *deviations = json_array();
    for (size_t i = 0; i < layout->metrics.count; i++)
        json_array_append_new(deviations,
                              round_for_chart(get(get(group, "std"), layout->metrics.items[i])));
    put(setting, "std", deviations);
    put(setting, "ids", json_incref(get(group, "ids")));
    put_int(setting, "count", get_int(group, "count"));
    put_owned_text(setting, "state", describe_group(&results->ranking, group, results->by_id));
    return setting;
}

static json_t *describe_all(const struct layout *layout, const json_t *rows,
                            json_t *describe(const struct layout *, const json_t *))
{
    json_t *all = rows ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_array_append_new(all, describe(layout, json_array_get(rows, i)));
    return all;
}

/* Returns the best of the first group's trials, or without groups the best of all. */
static const json_t *best_trial(const struct results *results)
{
    json_t *members = json_object(), *entry, *best = NULL;
    size_t i;
    json_array_foreach (get(json_array_get(results->groups, 0), "ids"), i, entry)
        put_bool(members, text_of(entry), true);
    json_array_foreach (results->jobs, i, entry)
        if (!best && (!results->groups || get(members, get_text(entry, "id"))))
            best = entry;
    json_decref(members);
    return best;
}

static json_t *describe_best(const json_t *job)
{
    static const char *const keys[] = {"id", "cwd", "folder", "git_commit", "host", "gpu_model"};
    json_t *best = json_object();
    for (size_t i = 0; i < LENGTH(keys); i++)
        put(best, keys[i], inert(get_text(job, keys[i])));
    put_bool(best, "elsewhere", get(job, "dask"));
    put_bool(best, "git_dirty", get_bool(job, "git_dirty"));
    put_owned_text(best, "command", describe_command(get(job, "command")));
    return best;
}

static json_t *describe_ranking(const struct layout *layout)
{
    const struct ranking *ranking = &layout->results->ranking;
    if (!ranking->metric)
        return NULL;
    json_t *json = json_object();
    put(json, "metric", inert(ranking->metric));
    put_bool(json, "maximize", ranking->maximize);
    put_bool(json, "last", ranking->last);
    put(json, "best", describe_best(best_trial(layout->results)));
    return json;
}

static void place_metric(struct layout *layout, const char *name)
{
    const struct results *results = layout->results;
    const json_t *first_batch = json_object_iter_value(json_object_iter(results->batches));
    bool counts = results_is_counter(results, name);
    strings_add(&layout->metrics, name);
    if (strcasecmp(name, step_name_of(first_batch)) == 0)
        layout->step = name;
    else if (counts && layout->counters.count < MOST_COUNTERS)
        strings_add(&layout->counters, name);
    else if (!counts && layout->charted.count < MOST_CHARTS &&
             !(results->ranking.metric && streq(name, results->ranking.metric)))
        strings_add(&layout->charted, name);
}

static struct layout lay_out(const struct results *results)
{
    struct layout layout = {results, .submitted = INFINITY};
    const char *name = results->ranking.metric;
    json_t *value;
    if (name && json_object_get(results->metrics, name))
        strings_add(&layout.charted, name);
    json_object_foreach (results->metrics, name, value)
        if (!results_is_alias(results, name))
            place_metric(&layout, name);
    json_object_foreach (results->params, name, value)
        if (param_varies(results->jobs, name))
            strings_add(&layout.params, name);
    json_object_foreach (results->batches, name, value)
        layout.submitted = MIN(layout.submitted, get_real(value, "submitted"));
    size_t curves = json_array_size(results->jobs) * (layout.charted.count + layout.counters.count);
    layout.points = MAX(MOST_POINTS / MAX(curves, 1), LEAST_POINTS);
    return layout;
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
            put(entry, "host", inert(get_text(attempt, "host")));
            put(entry, "name", inert(get_text(attempt, "gpu_model")));
            put_int(entry, "capacity", 0);
            /* An attempt on GPUs of several models names them all, so another's name is better. */
            if (!get(by_key, key) || json_array_size(get(attempt, "gpus")) == 1)
                json_object_set_nocheck(by_key, key, entry);
            json_decref(entry);
            free(key);
        }
}

/* Returns an object whose keys are those of gpu_key(). */
static json_t *describe_all_gpus(const json_t *gpus, const json_t *jobs)
{
    json_t *by_key = json_object(), *gpu, *job;
    size_t i;
    json_array_foreach (gpus, i, gpu) {
        json_t *entry = json_object();
        put_text(entry, "label", get_text(gpu, "label"));
        put(entry, "name", inert(get_text(gpu, "name")));
        put_int(entry, "capacity", get_int(gpu, "memory_capacity"));
        put(by_key, get_text(gpu, "uuid"), entry);
    }
    json_array_foreach (jobs, i, job)
        if (get(job, "dask"))
            add_gpus_elsewhere(by_key, job);
    return by_key;
}

static json_t *describe_batches(json_t *batches)
{
    json_t *list = json_array(), *view;
    const char *id;
    json_object_foreach (batches, id, view) {
        json_t *batch = json_object();
        put_text(batch, "id", id);
        put_bool(batch, "search", options_value(get(view, "options"), "optimize"));
        put(batch, "name", inert(get_text(view, "name")));
        put_owned_text(batch, "command", describe_command(get(view, "command")));
        json_array_append_new(list, batch);
    }
    return list;
}

static json_t *describe_states(const json_t *jobs)
{
    json_t *counts = json_object(), *job;
    size_t i;
    json_array_foreach (jobs, i, job)
        put_int(counts, get_text(job, "state"), get_int(counts, get_text(job, "state")) + 1);
    json_t *text = json_owned_text(describe_counts(counts));
    json_decref(counts);
    return text;
}

json_t *report_data(const struct results *results, const struct results_query *query,
                    const json_t *gpus)
{
    struct layout layout = lay_out(results);
    struct strings warnings = {0}, mean_over = {0}, where = {0};
    results_warnings(results, &warnings);
    json_to_strings(results->mean_over, &mean_over);
    json_to_strings(query->where, &where);
    json_t *data = json_object();
    put(data, "batches", describe_batches(results->batches));
    put(data, "counts", describe_states(results->jobs));
    put(data, "ranking", describe_ranking(&layout));
    put_real(data, "submitted", layout.submitted);
    put(data, "gpus", describe_all_gpus(gpus, results->jobs));
    put(data, "step", layout.step ? inert(layout.step) : NULL);
    put(data, "trials", describe_all(&layout, results->jobs, describe_trial));
    put(data, "settings", describe_all(&layout, results->groups, describe_setting));
    put_list(data, "warnings", &warnings);
    put_list(data, "mean_over", &mean_over);
    put_list(data, "where", &where);
    put_list(data, "params", &layout.params);
    put_list(data, "metrics", &layout.metrics);
    put_list(data, "charted", &layout.charted);
    put_list(data, "counters", &layout.counters);
    return data;
}
