#include "client/report/data.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "client/curves.h"
#include "client/describe.h"
#include "client/report/rows.h"
#include "client/report/timeline.h"

static bool is_drawn(const char *name, const void *data)
{
    const struct layout *layout = data;
    return strings_has(&layout->charted, name) || strings_has(&layout->counters, name);
}

static json_t *describe_curves(const json_t *saved, const struct strings *names, size_t points)
{
    json_t *curves = json_array();
    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(curves, describe_curve(get(saved, names->items[i]), points));
    return curves;
}

static json_t *describe_trials(const struct layout *layout, const struct timeline *timeline)
{
    json_t *jobs = layout->results->jobs, *trials = json_array(), *job;
    size_t i, points = points_per_curve(json_array_size(jobs) *
                                        (layout->charted.count + layout->counters.count));
    json_array_foreach (jobs, i, job) {
        json_t *trial = describe_trial(layout, job), *saved = client_curves(job, is_drawn, layout);
        put(trial, "curves", describe_curves(saved, &layout->charted, points));
        put(trial, "counters", describe_curves(saved, &layout->counters, points));
        put(trial, "attempts", timeline_attempts(timeline, job));
        json_array_append_new(trials, trial);
        json_decref(saved);
    }
    return trials;
}

static json_t *describe_settings(const struct layout *layout)
{
    json_t *groups = layout->results->groups, *settings = groups ? json_array() : NULL, *group;
    size_t i;
    json_array_foreach (groups, i, group)
        json_array_append_new(settings, describe_setting(layout, group));
    return settings;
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

/* It begins at the first submission. */
static struct timeline timeline_of(const struct results *results, const json_t *machine)
{
    struct timeline timeline = {get_text(machine, "logs"), .origin = INFINITY};
    const char *id;
    json_t *view;
    size_t i;
    json_object_foreach (results->batches, id, view)
        timeline.origin = MIN(timeline.origin, get_real(view, "submitted"));
    json_array_foreach (results->jobs, i, view)
        timeline_cover(&timeline, view);
    return timeline;
}

json_t *report_data(const struct results *results, const json_t *best, const json_t *machine)
{
    struct layout layout = layout_create(results);
    struct timeline timeline = timeline_of(results, machine);
    struct strings warnings = {0}, where = {0};
    results_warnings(results, &warnings);
    json_to_strings(results->query->where, &where);
    json_t *data = layout_describe(&layout);
    if (get(data, "ranking"))
        put(get(data, "ranking"), "best", describe_origin(best));
    put(data, "batches", describe_batches(results->batches));
    put(data, "counts", describe_states(results->jobs));
    put_real(data, "submitted", timeline.origin);
    put(data, "gpus", timeline_gpus(get(machine, "gpus"), results->jobs));
    put(data, "trials", describe_trials(&layout, &timeline));
    put(data, "settings", describe_settings(&layout));
    put(data, "warnings", json_inert_list(&warnings));
    put(data, "where", json_inert_list(&where));
    strings_free(&warnings);
    strings_free(&where);
    layout_free(&layout);
    return data;
}
