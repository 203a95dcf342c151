#include "client/report/layout.h"

#include <strings.h>

#include "base/text.h"

enum { MOST_CHARTS = 12, MOST_COUNTERS = 3 };

json_t *json_inert(const char *text)
{
    return json_owned_text(text_inert(text));
}

json_t *json_inert_list(const struct strings *texts)
{
    json_t *list = json_array();
    for (size_t i = 0; i < texts->count; i++)
        json_array_append_new(list, json_inert(texts->items[i]));
    return list;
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

struct layout layout_create(const struct results *results)
{
    struct layout layout = {results};
    const char *name = results->ranking.metric;
    json_t *value;
    if (name && json_object_get(results->metrics, name))
        strings_add(&layout.charted, name);
    json_object_foreach (results->metrics, name, value)
        if (!results_is_alias(results, name))
            place_metric(&layout, name);
    json_object_foreach (results->params.names, name, value)
        if (variety_varies(&results->job_params, name))
            strings_add(&layout.params, name);
    return layout;
}

void layout_free(struct layout *layout)
{
    strings_free(&layout->params);
    strings_free(&layout->metrics);
    strings_free(&layout->charted);
    strings_free(&layout->counters);
}

static json_t *describe_ranking(const struct ranking *ranking)
{
    if (!ranking->metric)
        return NULL;
    json_t *json = json_object();
    put(json, "metric", json_inert(ranking->metric));
    put_bool(json, "maximize", ranking->maximize);
    put_bool(json, "last", ranking->last);
    return json;
}

json_t *layout_describe(const struct layout *layout)
{
    json_t *json = json_object();
    struct strings mean_over = {0};
    json_to_strings(layout->results->mean_over, &mean_over);
    put(json, "ranking", describe_ranking(&layout->results->ranking));
    put(json, "mean_over", json_inert_list(&mean_over));
    put(json, "params", json_inert_list(&layout->params));
    put(json, "metrics", json_inert_list(&layout->metrics));
    put(json, "charted", json_inert_list(&layout->charted));
    put(json, "counters", json_inert_list(&layout->counters));
    put(json, "step", layout->step ? json_inert(layout->step) : NULL);
    strings_free(&mean_over);
    return json;
}
