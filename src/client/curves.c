#include "client/curves.h"

/* An attempt saves the whole trial's curves, but only once it has reported something. */
json_t *client_curves(const json_t *job, curve_filter *wanted, const void *data)
{
    const json_t *history = get(job, "history");
    json_t *curves = NULL;
    for (size_t i = json_array_size(history); !curves && i-- > 0;) {
        const json_t *log = get(json_array_get(history, i), "log");
        curves = log ? curves_read_some(text_of(log), wanted, data) : NULL;
    }
    return curves ? curves : json_object();
}

json_t *client_metrics(const json_t *job)
{
    json_t *metrics = json_object();
    put(metrics, "id", json_incref(get(job, "id")));
    put(metrics, "metric_stats", json_incref(get(job, "metric_stats")));
    put(metrics, "curves", client_curves(job, NULL, NULL));
    return metrics;
}
