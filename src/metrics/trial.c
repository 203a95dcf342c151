#include "metrics/trial.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "metrics/names.h"
#include "metrics/recap.h"

enum { MOST_NAMES_LISTED = 20 };

void trial_metrics_init(struct trial_metrics *trial, const char *watch,
                        const struct rungs *schedule, struct earlier earlier)
{
    *trial = (struct trial_metrics){
        .earlier = {json_incref(earlier.summary), json_incref(earlier.curves)},
        .watch = watch ? xstrdup(watch) : NULL,
        .schedule = *schedule,
        .rungs = json_array(),
    };
    trial->catalog.watched = trial->watch;
}

void trial_metrics_free(struct trial_metrics *trial)
{
    catalog_free(&trial->catalog);
    json_decref(trial->earlier.summary);
    json_decref(trial->earlier.curves);
    json_decref(trial->rungs);
    free(trial->watch);
}

static struct names current_names(const struct trial_metrics *trial)
{
    const struct series **series = xcalloc(trial->catalog.count, sizeof(struct series *));
    size_t count = settings_leave_out(&trial->settings, &trial->catalog, series);
    struct names names = names_assign(series, recap_leave_out(series, count));
    free(series);
    return names;
}

/* Returns the series that has the watched name now, or NULL. */
static const struct series *find_watched(const struct trial_metrics *trial)
{
    struct names names = current_names(trial);
    const struct series *found = NULL;
    for (size_t i = 0; i < names.count; i++)
        if (streq(names.items[i].text, trial->watch))
            found = names.items[i].series;
    names_free(&names);
    return found;
}

static void advance_rungs(struct trial_metrics *trial, struct series *series, struct finished point)
{
    if (point.point == series->counted)
        return;
    /* Only the second value shows where an attempt that first evaluates its checkpoint goes on. */
    if (!series->counted || (point.point == 2 && !trial->ranked)) {
        struct kept kept = join_find(&trial->earlier, trial->watch, series, &trial->catalog);
        series->steps = kept.steps + (series->counted && !kept.skips_first);
    }
    series->counted = point.point;
    series->steps++;

    int rung = 0;
    while (trial->schedule.steps[rung] < series->steps)
        rung++;
    if (trial->schedule.steps[rung] != series->steps)
        return;
    if (!trial->ranked && find_watched(trial) == series) {
        trial->ranked = series;
        trial->first_rung = rung;
    }
    if (trial->ranked == series)
        json_array_append_new(trial->rungs, json_number(point.value));
}

void trial_metrics_add(struct trial_metrics *trial, struct series *series,
                       const struct reading *reading, const struct place *place, bool at_step)
{
    struct finished finished = series_add(series, reading, place);
    if (!finished.point && place->redraw && at_step)
        finished = (struct finished){series->curve.seen, reading->value};
    if (finished.point && series->watched && reading->source != SOURCE_RECAP)
        advance_rungs(trial, series, finished);
}

/* An earlier series that this attempt has not reported stands, unless the attempt started over. */
static json_t *collect(const struct trial_metrics *trial, const json_t *earlier,
                       json_t *join(const struct kept *, const struct series *))
{
    struct names names = current_names(trial);
    json_t *own = json_object();
    bool replaces = false, resumes = false;
    for (size_t i = 0; i < names.count; i++) {
        const struct name *name = &names.items[i];
        struct kept kept = join_find(&trial->earlier, name->text, name->series, &trial->catalog);
        json_t *entry = join(&kept, name->series);
        if (name->alias_of && json_is_object(entry))
            put_text(entry, "alias_of", name->alias_of);
        put(own, name->text, entry);
        replaces |= kept.points && kept.count == 0;
        resumes |= kept.count > 0;
    }
    names_free(&names);
    if (!earlier || (replaces && !resumes))
        return own;
    json_t *all = json_copy((json_t *)earlier);
    json_object_update(all, own);
    json_decref(own);
    return all;
}

json_t *trial_metrics_summary(const struct trial_metrics *trial)
{
    return collect(trial, trial->earlier.summary, join_summary);
}

json_t *trial_metrics_curves(const struct trial_metrics *trial)
{
    return collect(trial, trial->earlier.curves, join_curve);
}

static char *explain_missing(const char *watch, json_t *summary)
{
    struct buffer text = {0};
    const char *name;
    json_t *entry;
    size_t listed = 0;
    buffer_printf(&text, "--stop-early found no metric '%s' in this trial, which has ", watch);
    json_object_foreach (summary, name, entry)
        if (listed++ < MOST_NAMES_LISTED)
            buffer_printf(&text, "%s'%s'", listed > 1 ? ", " : "", name);
    buffer_printf(&text, "%s; name a metric that it reports, or describe one with --metric",
                  listed == 0                  ? "none"
                  : listed > MOST_NAMES_LISTED ? " and more"
                                               : "");
    return buffer_take(&text);
}

char *trial_metrics_problem(const struct trial_metrics *trial)
{
    if (!trial->watch)
        return NULL;
    /* A log file that takes the name most likely holds the same values as were printed. */
    const struct series *holder = find_watched(trial);
    if (trial->ranked && holder && (holder == trial->ranked || holder->first.source < SOURCE_PAIR))
        return NULL;
    if (trial->ranked)
        return xasprintf(
            "--stop-early compared the first '%s' that this trial printed, such as that of its "
            "batches, and another series then took the name; choose a name from 'berth metrics'",
            trial->watch);
    json_t *summary = trial_metrics_summary(trial);
    int count = get_int(get(summary, trial->watch), "count"),
        needed = MIN(trial->schedule.steps[0], INT32_MAX);
    char *problem = NULL;
    if (!get(summary, trial->watch))
        problem = explain_missing(trial->watch, summary);
    else if (count < needed)
        problem = xasprintf(
            "--stop-early compares trials after %d values of '%s', and this one gave only %d "
            "value%s; print it more often, or read the job's log files with --metrics-from",
            needed, trial->watch, count, plural(count));
    else if (!trial->earlier.summary)
        problem = xasprintf("--stop-early compares trials after %d steps, and this one gave '%s' "
                            "at fewer; name the metric that counts its steps with --step",
                            needed, trial->watch);
    json_decref(summary);
    return problem;
}
