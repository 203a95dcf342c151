/* Output goes through a screen and a scanner. This gives each reading its step, and keeps it. */
#include "sweep/metrics.h"

#include <math.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/text.h"
#include "sweep/curve.h"
#include "sweep/halving.h"
#include "sweep/scanner.h"
#include "sweep/screen.h"

enum { MAX_NAMES = 256 };

struct extremes {
    double min, max; /* min is above max while there was no finite value */
};

struct series {
    char name[READING_NAME_SIZE];
    struct curve curve;
    struct extremes of_lines, of_all; /* the second has the redraws too */
    int64_t lines;                    /* that reported it */
    int64_t last_line;                /* the number of the latest of those */
    bool redrawn;                     /* since then */
    bool watched;
};

struct ladder {
    char *name;
    int64_t steps; /* at which the metric was reported */
    double latest_step;
    double *values;
    size_t count;
};

struct metrics {
    struct screen screen;
    struct scanner scanner;
    char *step_name;
    double step; /* NaN until the job prints one */
    int64_t line;
    struct series **series; /* in order of first sight */
    size_t count;
    struct map by_hash;
    struct ladder ladder;
};

struct metrics *metrics_create(const char *step_name)
{
    struct metrics *metrics = xcalloc(1, sizeof *metrics);
    metrics->scanner.step_name = metrics->step_name = xstrdup(step_name ? step_name : "step");
    metrics->step = NAN;
    return metrics;
}

void metrics_destroy(struct metrics *metrics)
{
    if (!metrics)
        return;
    for (size_t i = 0; i < metrics->count; i++) {
        curve_free(&metrics->series[i]->curve);
        free(metrics->series[i]);
    }
    free(metrics->series);
    map_free(&metrics->by_hash);
    screen_free(&metrics->screen);
    scanner_free(&metrics->scanner);
    free(metrics->ladder.name);
    free(metrics->ladder.values);
    free(metrics->step_name);
    free(metrics);
}

void metrics_watch(struct metrics *metrics, const char *name)
{
    free(metrics->ladder.name);
    metrics->ladder.name = xstrdup(name);
}

/* NULL if there is no room for another name. The watched one always finds room. */
static struct series *series_for(struct metrics *metrics, const struct reading *reading)
{
    uint64_t hash = hash_bytes(HASH_SEED, reading->name, reading->length);
    struct series *series = map_get(&metrics->by_hash, hash);
    if (series)
        return streq(series->name, reading->name) ? series : NULL;
    bool watched = metrics->ladder.name && streq(metrics->ladder.name, reading->name);
    if (metrics->count >= MAX_NAMES && !watched)
        return NULL;
    series = xcalloc(1, sizeof *series);
    copy_text(series->name, sizeof series->name, reading->name);
    series->of_lines = series->of_all = (struct extremes){INFINITY, -INFINITY};
    series->watched = watched;
    map_put(&metrics->by_hash, hash, series);
    APPEND(metrics->series, metrics->count) = series;
    return series;
}

static void widen(struct extremes *extremes, double value)
{
    if (isfinite(value))
        *extremes = (struct extremes){MIN(extremes->min, value), MAX(extremes->max, value)};
}

static void climb(struct ladder *ladder, struct point point)
{
    if (ladder->steps > 0 && point.step == ladder->latest_step)
        return;
    ladder->latest_step = point.step;
    if (++ladder->steps == halving_rung_steps(ladder->count))
        APPEND(ladder->values, ladder->count) = point.value;
}

/* A redraw holds the place of the line that will finish it. */
static void record(const struct metrics *metrics, struct series *series, double value, bool redraw)
{
    if (!redraw && series->last_line != metrics->line) {
        series->last_line = metrics->line;
        series->lines++;
    }
    series->redrawn = redraw;
    widen(&series->of_all, value);
    if (!redraw)
        widen(&series->of_lines, value);
    double own_step = series->lines + redraw;
    curve_add(&series->curve, isnan(metrics->step) ? own_step : metrics->step, value);
}

/* The step applies to its whole line, wherever it stands there. Returns whether there was one. */
static bool take_step(struct metrics *metrics)
{
    for (size_t i = 0; i < metrics->scanner.count; i++) {
        const struct reading *reading = &metrics->scanner.readings[i];
        if (strcasecmp(reading->name, metrics->step_name) == 0 && isfinite(reading->value)) {
            metrics->step = reading->value;
            return true;
        }
    }
    return false;
}

static bool read_line(struct metrics *metrics, bool redraw)
{
    scanner_read(&metrics->scanner, buffer_text(&metrics->screen.line), redraw);
    metrics->line++;
    bool has_step = take_step(metrics), changed = false;
    for (size_t i = 0; i < metrics->scanner.count; i++) {
        const struct reading *reading = &metrics->scanner.readings[i];
        struct series *series = series_for(metrics, reading);
        if (!series)
            continue;
        record(metrics, series, reading->value, redraw);
        if (series->watched && (!redraw || has_step))
            climb(&metrics->ladder, series->curve.latest);
        changed = true;
    }
    return changed;
}

bool metrics_feed(struct metrics *metrics, const char *bytes, size_t length)
{
    bool changed = false;
    for (const char *end = bytes + length; bytes < end;) {
        enum screen_event event = screen_next(&metrics->screen, &bytes, end);
        if (event != SCREEN_NOTHING)
            changed |= read_line(metrics, event == SCREEN_REDRAW);
    }
    return changed;
}

void metrics_finish(struct metrics *metrics)
{
    metrics_feed(metrics, "\n", 1);
}

/* A bar's early values are averages of a batch or two, and would beat every finished epoch. */
static struct extremes extremes_of(const struct series *series)
{
    struct extremes extremes = series->lines >= 2 ? series->of_lines : series->of_all;
    widen(&extremes, series->curve.latest.value);
    return extremes;
}

json_t *metrics_summary(const struct metrics *metrics)
{
    json_t *summary = json_object();
    for (size_t i = 0; i < metrics->count; i++) {
        const struct series *series = metrics->series[i];
        struct extremes extremes = extremes_of(series);
        json_t *entry = json_object();
        put_real(entry, "last", series->curve.latest.value);
        put_real(entry, "min", extremes.min);
        put_real(entry, "max", extremes.max);
        put_int(entry, "count", series->lines + series->redrawn);
        put(entry, "step", step_to_json(series->curve.latest.step));
        put(summary, series->name, entry);
    }
    return summary;
}

json_t *metrics_curves(const struct metrics *metrics)
{
    json_t *curves = json_object();
    for (size_t i = 0; i < metrics->count; i++)
        put(curves, metrics->series[i]->name, curve_to_json(&metrics->series[i]->curve));
    return curves;
}

json_t *metrics_rungs(const struct metrics *metrics)
{
    json_t *values = json_array();
    for (size_t i = 0; i < metrics->ladder.count; i++)
        json_array_append_new(values, json_number(metrics->ladder.values[i]));
    return values;
}

size_t metrics_rung_count(const struct metrics *metrics)
{
    return metrics->ladder.count;
}
