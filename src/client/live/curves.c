#include "client/live/curves.h"

#include <stdlib.h>

#include "base/text.h"
#include "client/curves.h"
#include "client/report/rows.h"

/* A page draws about this many trials, however many of them it asks for at once. */
enum { DRAWN_TRIALS = 300 };

static bool is_asked_for(const char *name, const void *asked)
{
    char *inert = text_inert(name);
    bool found = get(asked, inert);
    free(inert);
    return found;
}

static json_t *curves_by_inert_name(const json_t *job, const json_t *asked)
{
    json_t *saved = client_curves(job, is_asked_for, asked), *renamed = json_object(), *points;
    const char *name;
    json_object_foreach (saved, name, points) {
        char *inert = text_inert(name);
        put(renamed, inert, json_incref(points));
        free(inert);
    }
    json_decref(saved);
    return renamed;
}

json_t *live_curves(struct berth *client, const struct strings *ids, const struct strings *metrics)
{
    json_t *all = json_array(), *asked = json_object();
    for (size_t m = 0; m < metrics->count; m++)
        put_bool(asked, metrics->items[m], true);
    size_t points = points_per_curve(DRAWN_TRIALS * metrics->count);
    for (size_t i = 0; i < ids->count; i++) {
        json_t *job = client_show(client, ids->items[i], NULL), *curves = json_array();
        json_t *saved = curves_by_inert_name(job, asked);
        for (size_t m = 0; m < metrics->count; m++)
            json_array_append_new(curves, describe_curve(get(saved, metrics->items[m]), points));
        json_array_append_new(all, curves);
        json_decref(saved);
        json_decref(job);
    }
    json_decref(asked);
    return all;
}
