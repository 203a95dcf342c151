#include "client/results_rank.h"

#include "base/alloc.h"
#include "base/text.h"
#include "client/client.h"

const char *flaw_name(enum flaw flaw)
{
    static const char *const names[] = {
        [FLAW_UNFINISHED] = "unfinished", [FLAW_MISSING] = "missing",
        [FLAW_CANCELLED] = "cancelled",   [FLAW_FAILED] = "failed",
        [FLAW_DIVERGED] = "diverged",
    };
    return names[flaw];
}

enum flaw ranking_flaw(const struct ranking *ranking, const json_t *job)
{
    enum job_state state = job_state_named(get_text(job, "state"));
    if (job_state_in(state, JOB_STATES_UNSUCCESSFUL))
        return state == JOB_FAILED ? FLAW_FAILED : FLAW_CANCELLED;
    /* A waiting job may still show the values of an attempt that failed. */
    if (job_state_in(state, JOB_STATES_WAITING))
        return FLAW_UNFINISHED;
    if (!ranking->metric)
        return FLAW_NONE;
    const json_t *stats = get(get(job, "metric_stats"), ranking->metric);
    if (!stats)
        return state == JOB_RUNNING ? FLAW_UNFINISHED : FLAW_MISSING;
    return get(stats, "last") ? FLAW_NONE : FLAW_DIVERGED;
}

const json_t *ranking_value(const struct ranking *ranking, const json_t *row, const char *metric)
{
    if (get(row, "ids"))
        return get_int(row, "count") ? json_object_get(get(row, "metrics"), metric) : NULL;
    bool best = ranking->metric && streq(ranking->metric, metric) && !ranking->last;
    const char *statistic = !best ? "last" : ranking->maximize ? "max" : "min";
    return json_object_get(get(get(row, "metric_stats"), metric), statistic);
}

struct standing ranking_standing(const struct ranking *ranking, const json_t *row)
{
    const json_t *value = ranking_value(ranking, row, ranking->metric);
    const char *flaw = get_text(row, "flaw");
    return (struct standing){
        .tier = !json_is_number(value)                    ? TIER_WITHOUT_VALUE
                : !*flaw                                  ? TIER_SOUND
                : streq(flaw, flaw_name(FLAW_UNFINISHED)) ? TIER_UNFINISHED
                                                          : TIER_FLAWED,
        .cost = (ranking->maximize ? -1 : 1) * json_number_value(value),
    };
}

static int compare_standings(struct standing a, struct standing b)
{
    if (a.tier != b.tier)
        return a.tier < b.tier ? -1 : 1;
    return (a.cost > b.cost) - (a.cost < b.cost);
}

bool ranking_precedes(const struct ranking *ranking, const json_t *row, const json_t *other)
{
    return ranking->metric &&
           compare_standings(ranking_standing(ranking, row), ranking_standing(ranking, other)) < 0;
}

struct entry {
    json_t *row;
    struct standing standing;
    size_t position;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = compare_standings(a->standing, b->standing);
    return order ? order : a->position < b->position ? -1 : 1;
}

void ranking_sort(const struct ranking *ranking, json_t *rows)
{
    size_t count = json_array_size(rows);
    struct entry *entries = xcalloc(count, sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_incref(json_array_get(rows, i));
        entries[i] = (struct entry){row, ranking_standing(ranking, row), i};
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(rows, i, entries[i].row);
    free(entries);
}
