#include "client/results_groups.h"

#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "client/client.h"
#include "sweep/number.h"

struct grouping {
    const struct results_query *query;
    json_t *literal; /* This maps each parameter to whether its values are compared as text. */
};

/* A batch that has both 1.1 and 1.10 means them as different values, such as versions. */
static bool is_literal(const json_t *jobs, const char *name)
{
    json_t *spellings = json_object(), *job;
    bool literal = false;
    size_t i;
    json_array_foreach (jobs, i, job) {
        const char *value = get_text(get(job, "params"), name);
        char *key = value_key(value), *place = xasprintf("%" PRId64 " %s", view_id(job).batch, key);
        literal |= get(spellings, place) && !streq(get_text(spellings, place), value);
        put_text(spellings, place, value);
        free(place);
        free(key);
    }
    json_decref(spellings);
    return literal;
}

json_t *params_without(const json_t *job, const json_t *dropped)
{
    json_t *params = json_copy(get(job, "params"));
    for (size_t i = 0; i < json_array_size(dropped); i++)
        json_object_del(params, text_of(json_array_get(dropped, i)));
    return params;
}

/* Returns a text that is the same for jobs whose parameters are, apart from those in `dropped`. */
static char *setting_key(const struct grouping *grouping, const json_t *job, const json_t *dropped)
{
    json_t *params = params_without(job, dropped), *keys = json_array(), *literal;
    const char *name;
    json_object_foreach (grouping->literal, name, literal) {
        const char *value = json_string_value(get(params, name));
        json_array_append_new(keys, !value || json_is_true(literal)
                                        ? json_text(value)
                                        : json_owned_text(value_key(value)));
    }
    char *key = json_to_text(keys);
    json_decref(keys);
    json_decref(params);
    return key;
}

/* Returns an object whose values are the arrays of the jobs of each group. */
static json_t *partition(const struct grouping *grouping, const json_t *jobs)
{
    json_t *parts = json_object(), *job;
    size_t i;
    json_array_foreach (jobs, i, job) {
        char *key = setting_key(grouping, job, grouping->query->mean_over);
        if (!get(parts, key))
            put(parts, key, json_array());
        json_array_append(get(parts, key), job);
        free(key);
    }
    return parts;
}

/* A sweep that is repeated with --skip-done replaces its failures, as `berth retry` does. */
static json_t *without_replaced(const struct grouping *grouping, const json_t *jobs)
{
    json_t *latest = json_object(), *kept = json_array(), *job;
    size_t i;
    json_array_foreach (jobs, i, job) {
        char *key = setting_key(grouping, job, NULL);
        if (view_is_in(job, STATE_BIT(JOB_DONE)))
            put_int(latest, key, MAX(get_int(latest, key), view_id(job).batch));
        free(key);
    }
    json_array_foreach (jobs, i, job) {
        char *key =
            view_is_in(job, JOB_STATES_UNSUCCESSFUL) ? setting_key(grouping, job, NULL) : NULL;
        if (!key || view_id(job).batch >= get_int(latest, key))
            json_array_append(kept, job);
        free(key);
    }
    json_decref(latest);
    return kept;
}

/* One value that is not finite makes the mean so too. */
static void add_statistics(json_t *group, const struct ranking *ranking, const json_t *sound,
                           const char *metric)
{
    long double mean = 0, squares = 0;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(sound); i++) {
        const json_t *value = ranking_value(ranking, json_array_get(sound, i), metric);
        if (!value)
            continue;
        long double number = json_is_number(value) ? json_number_value(value) : NAN;
        long double step = number - mean; /* Welford's method loses no digits to cancellation. */
        mean += step / ++count;
        squares += step * (number - mean);
    }
    put_real(get(group, "metrics"), metric, count > 0 ? mean : NAN);
    put_real(get(group, "std"), metric, count > 1 ? sqrtl(squares / (count - 1)) : NAN);
}

static json_t *summarize(const struct results_query *query, const json_t *members)
{
    json_t *group = json_object(), *ids = json_array(), *sound = json_array(), *job;
    json_t *metrics = json_object(), *unused;
    enum flaw worst = FLAW_NONE;
    size_t i;
    if (query->ranking.metric)
        put(metrics, query->ranking.metric, NULL);
    json_array_foreach (members, i, job) {
        enum flaw flaw = ranking_flaw(&query->ranking, job);
        json_array_append(ids, get(job, "id"));
        if (!flaw) {
            json_array_append(sound, job);
            json_object_update_missing(metrics, get(job, "metric_stats"));
        }
        /* The mean of a group may still move either way while one of its trials runs. */
        if (!flaw && view_is_in(job, JOB_STATES_UNFINISHED))
            flaw = FLAW_UNFINISHED;
        worst = MAX(worst, flaw);
    }
    put(group, "params", params_without(json_array_get(members, 0), query->mean_over));
    put(group, "ids", ids);
    put_int(group, "count", json_array_size(sound));
    put(group, "metrics", json_object());
    put(group, "std", json_object());
    put_text(group, "flaw", flaw_name(worst));
    const char *name;
    json_object_foreach (metrics, name, unused)
        add_statistics(group, &query->ranking, sound, name);
    json_decref(metrics);
    json_decref(sound);
    return group;
}

json_t *results_group(const struct results_query *query, const json_t *jobs, const json_t *params)
{
    struct grouping grouping = {query, json_object()};
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)params, name, value)
        put_bool(grouping.literal, name, is_literal(jobs, name));
    json_t *current = without_replaced(&grouping, jobs), *groups = json_array();
    json_t *parts = partition(&grouping, current);
    json_object_foreach (parts, name, value)
        json_array_append_new(groups, summarize(query, value));
    json_decref(parts);
    json_decref(current);
    json_decref(grouping.literal);
    return groups;
}

char *describe_group(const struct ranking *ranking, const json_t *group, const json_t *jobs_by_id)
{
    json_t *counts = json_object(), *entry;
    size_t i;
    json_array_foreach (get(group, "ids"), i, entry) {
        const json_t *job = get(jobs_by_id, text_of(entry));
        enum flaw flaw = ranking_flaw(ranking, job);
        const char *word = flaw == FLAW_DIVERGED || flaw == FLAW_MISSING ? flaw_name(flaw)
                                                                         : get_text(job, "state");
        put_int(counts, word, get_int(counts, word) + 1);
    }
    struct buffer out = {0};
    const char *word;
    json_object_foreach (counts, word, entry)
        buffer_printf(&out, "%s%d %s", out.length ? ", " : "", (int)json_integer_value(entry),
                      word);
    json_decref(counts);
    return buffer_take(&out);
}
