#include "client/report/rows.h"

#include "base/alloc.h"
#include "client/describe.h"

enum { MOST_POINTS = 300000, LEAST_POINTS = 8 };

/* Six digits are more than a chart can show, and take a third of the space. */
static json_t *round_for_chart(const json_t *number)
{
    return json_is_real(number) ? json_number(strtod(describe_number(number).text, NULL))
           : number             ? json_incref((json_t *)number)
                                : json_null();
}

size_t points_per_curve(size_t curves)
{
    return MAX(MOST_POINTS / MAX(curves, 1), LEAST_POINTS);
}

json_t *describe_curve(const json_t *points, size_t most)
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

/* Returns what a trial and a group have in common. */
static json_t *describe_row(const struct layout *layout, const json_t *row)
{
    json_t *json = json_object(), *params = json_array(), *metrics = json_array();
    for (size_t i = 0; i < layout->params.count; i++)
        json_array_append_new(params,
                              json_inert(get_text(get(row, "params"), layout->params.items[i])));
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

json_t *describe_trial(const struct layout *layout, const json_t *job)
{
    json_t *trial = describe_row(layout, job);
    put_text(trial, "id", get_text(job, "id"));
    put_text(trial, "state", describe_state(job).text);
    if (get(job, "message"))
        put(trial, "message", json_inert(get_text(job, "message")));
    if (layout->results->uses_dask)
        put(trial, "host",
            json_inert(view_is_in(job, JOB_STATES_WAITING) ? "" : get_text(job, "host")));
    return trial;
}

json_t *describe_setting(const struct layout *layout, const json_t *group)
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

json_t *describe_origin(const json_t *job)
{
    static const char *const keys[] = {"id", "cwd", "folder", "git_commit", "host", "gpu_model"};
    json_t *origin = json_object();
    for (size_t i = 0; i < LENGTH(keys); i++)
        put(origin, keys[i], json_inert(get_text(job, keys[i])));
    put_bool(origin, "elsewhere", get(job, "dask"));
    put_bool(origin, "git_dirty", get_bool(job, "git_dirty"));
    put_owned_text(origin, "command", describe_command(get(job, "command")));
    return origin;
}

json_t *describe_batches(json_t *batches)
{
    json_t *list = json_array(), *view;
    const char *id;
    json_object_foreach (batches, id, view) {
        json_t *batch = json_object();
        put_text(batch, "id", id);
        put_bool(batch, "search", options_value(get(view, "options"), "optimize"));
        put(batch, "name", json_inert(get_text(view, "name")));
        put_owned_text(batch, "command", describe_command(get(view, "command")));
        json_array_append_new(list, batch);
    }
    return list;
}
