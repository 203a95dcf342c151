/* Lines are scanned for readings. This file gives each its step, and files it in its series. */
#include "metrics/metrics.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "metrics/line_splitter.h"
#include "metrics/patterns.h"
#include "metrics/scanner.h"
#include "metrics/trial.h"

struct metrics {
    struct line_splitter splitter;
    struct scanner scanner;
    struct patterns *patterns;
    struct readings readings;
    struct trial_metrics trial;
    int64_t line;

    char *step_name;
    bool step_is_chosen; /* By --step. */
    double step;         /* NaN until the job prints one. */
    bool step_is_loose;  /* It has only been printed as "step 10", which prose may say too. */
    double epoch, count; /* The latest epoch, and the latest of any other counter, or NaN. */
    struct output_progress progress;
};

int metrics_check_patterns(const struct strings *patterns, struct error *err)
{
    struct patterns *compiled = patterns_create(patterns, err);
    int result = compiled ? 0 : -1;
    patterns_destroy(compiled);
    return result;
}

struct metrics *metrics_create(struct metrics_options options, struct error *err)
{
    struct rungs rungs;
    if (rungs_parse(options.rungs, &rungs, err) < 0)
        return NULL;
    struct patterns *patterns =
        patterns_create(options.patterns ? options.patterns : &(struct strings){0}, err);
    if (!patterns)
        return NULL;
    struct metrics *metrics = xcalloc(1, sizeof *metrics);
    metrics->patterns = patterns;
    metrics->step_name = xstrdup(options.step ? options.step : "step");
    metrics->scanner.pairs.step_name = metrics->step_name;
    metrics->step_is_chosen = options.step;
    metrics->step = metrics->epoch = metrics->count = NAN;
    metrics->step_is_loose = true;
    trial_metrics_init(&metrics->trial, options.watch, &rungs,
                       (struct earlier){options.earlier_summary, options.earlier_curves});
    return metrics;
}

void metrics_destroy(struct metrics *metrics)
{
    if (!metrics)
        return;
    line_splitter_free(&metrics->splitter);
    scanner_free(&metrics->scanner);
    patterns_destroy(metrics->patterns);
    readings_free(&metrics->readings);
    trial_metrics_free(&metrics->trial);
    free(metrics->step_name);
    free(metrics);
}

/* A step applies to its whole line, wherever it appears. Returns whether the line has one. */
static bool take_step(struct metrics *metrics)
{
    const struct reading *step = NULL;
    for (size_t i = 0; i < metrics->readings.count; i++) {
        const struct reading *reading = &metrics->readings.items[i];
        if (reading->meaning & WORD_EPOCH)
            metrics->epoch = reading->value;
        else if (reading->meaning & WORD_STEP)
            metrics->count = reading->value;
        if ((!step || reading->source < step->source) && isfinite(reading->value) &&
            (*reading->name.text | ' ') == (*metrics->step_name | ' ') &&
            strcasecmp(reading->name.text, metrics->step_name) == 0)
            step = reading;
    }
    bool is_loose = step && step->source == SOURCE_LAYOUT && !metrics->step_is_chosen;
    if (!step || (is_loose && !metrics->step_is_loose))
        return false;
    if (step->value > metrics->step)
        metrics->progress.steps += step->value - metrics->step;
    metrics->step = step->value;
    metrics->step_is_loose = is_loose;
    return true;
}

/* A loose step is for the series that began beside it. Within epochs, it often starts again. */
static bool uses_step(const struct metrics *metrics, const struct series *series, bool in_line)
{
    if (!metrics->step_is_loose)
        return true;
    return series->curve.seen ? series->has_steps : in_line && isnan(metrics->epoch);
}

/* A program that prints no line breaks puts many steps in one line. */
static bool begins_record(const struct readings *readings, size_t index)
{
    const struct phrase *name = &readings->items[index].name;
    const struct reading *first = &readings->items[0];
    return index > 0 && name->length == first->name.length && streq(name->text, first->name.text) &&
           (index == 1 || first->meaning & WORD_COUNTER ||
            streq(name->text, readings->items[index - 1].name.text));
}

static bool read_line(struct metrics *metrics, bool redraw)
{
    struct readings *readings = &metrics->readings;
    struct trial_metrics *trial = &metrics->trial;
    scanner_read(&metrics->scanner, buffer_text(&metrics->splitter.line), redraw, readings);
    patterns_read(metrics->patterns, &metrics->scanner.tokens, readings);
    if (readings->count == 0)
        return false;

    bool has_step = take_step(metrics), changed = false;
    settings_note_line(&trial->settings, readings);
    for (size_t i = 0; i < readings->count; i++) {
        const struct reading *reading = &readings->items[i];
        metrics->line += i == 0 || begins_record(readings, i);
        bool likely = !trial->settings.in_list || trial->settings.training ||
                      reading->source == SOURCE_PATTERN;
        struct place place = {metrics->line, NAN, metrics->epoch, redraw, metrics->count};
        struct series *series = catalog_find(&trial->catalog, reading, &place, likely);
        if (!series)
            continue;
        if (reading->source != SOURCE_PATTERN)
            settings_note_reading(&trial->settings, series, reading);
        if (uses_step(metrics, series, has_step))
            place.step = metrics->step;
        trial_metrics_add(trial, series, reading, &place, has_step && !isnan(place.step));
        changed = true;
    }
    metrics->progress.lines += changed && !redraw && isnan(metrics->step);
    return changed;
}

bool metrics_feed(struct metrics *metrics, const char *bytes, size_t length)
{
    bool changed = false;
    for (const char *end = bytes + length; bytes < end;) {
        enum split_event event = line_splitter_next(&metrics->splitter, &bytes, end);
        if (event != SPLIT_NOTHING)
            changed |= read_line(metrics, event == SPLIT_REDRAW);
    }
    return changed;
}

void metrics_finish(struct metrics *metrics)
{
    metrics_feed(metrics, "\n", 1);
}

void metrics_record(const struct log_value *value, void *data)
{
    static const enum source sources[] = {
        [LOG_CSV] = SOURCE_CSV, [LOG_TENSORBOARD] = SOURCE_TENSORBOARD, [LOG_WANDB] = SOURCE_WANDB};
    struct metrics *metrics = data;
    metrics->readings.count = 0;
    struct reading *reading = readings_add(&metrics->readings, sources[value->format],
                                           isfinite(value->value) ? value->value : NAN);
    size_t length = strlen(value->origin), shown = MIN(length, NAME_SIZE - 1);
    phrase_add(&reading->name, ' ', value->name, strlen(value->name));
    phrase_add(&reading->qualifier, ' ', value->origin + length - shown, shown);
    reading->meaning =
        word_meaning_cached(&metrics->scanner.tokens.cache, reading->name.text,
                            strlen(reading->name.text), hash_text(HASH_SEED, reading->name.text));
    /*
     * A writer may give every value the same step, so each gets an epoch of its own, which makes it
     * a new point. A counter is only repeated in each row of a step.
     */
    struct place place = {++metrics->line, value->step};
    place.epoch = reading->meaning & WORD_COUNTER ? NAN : place.line;
    bool likely = reading->meaning & (WORD_METRIC | WORD_COUNTER); /* Not a norm of each layer. */
    struct series *series = catalog_find(&metrics->trial.catalog, reading, &place, likely);
    if (series)
        trial_metrics_add(&metrics->trial, series, reading, &place, true);
}

json_t *metrics_summary(const struct metrics *metrics)
{
    return trial_metrics_summary(&metrics->trial);
}

json_t *metrics_curves(const struct metrics *metrics)
{
    return trial_metrics_curves(&metrics->trial);
}

char *metrics_problem(const struct metrics *metrics)
{
    char *problem = patterns_problem(metrics->patterns);
    return problem ? problem : trial_metrics_problem(&metrics->trial);
}

struct output_progress metrics_progress(const struct metrics *metrics)
{
    return metrics->progress;
}

json_t *metrics_rungs(const struct metrics *metrics, int *first)
{
    *first = metrics->trial.first_rung;
    return json_copy(metrics->trial.rungs);
}

size_t metrics_rung_count(const struct metrics *metrics)
{
    return json_array_size(metrics->trial.rungs);
}
