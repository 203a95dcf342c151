/*
 * A query of results. A line that begins with { is the view of a job, and any other is an option
 * such as min=loss. The first row must be the true winner, and no job may count twice.
 */
#include "fuzz.h"

#include "client/results.h"

/* The daemon gives each job an id of its own, and makes its parameters text. */
static void add_job(json_t *jobs, const char *line)
{
    json_t *job = json_read(line, strlen(line), NULL), *params = json_object(), *value;
    const char *name;
    json_object_foreach (get(job, "params"), name, value)
        put_text(params, name, text_of(value));
    if (job && !get(job, "ids")) {
        put_owned_text(job, "id", xasprintf("1.%zu", json_array_size(jobs) + 1));
        put(job, "params", json_incref(params));
        json_array_append(jobs, job);
    }
    json_decref(params);
    json_decref(job);
}

static int arrange(struct results *results, const struct results_query *query, const json_t *jobs,
                   struct error *err)
{
    results_begin(results, query, json_pack("{s{}}", "1"));
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        json_t *job = json_deep_copy(json_array_get(jobs, i));
        results_add(results, job);
        json_decref(job);
    }
    return results_finish(results, err);
}

static void check_order(const struct ranking *ranking, const json_t *rows)
{
    const json_t *before = NULL;
    bool sound_so_far = true;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const json_t *value = ranking_value(ranking, row, ranking->metric);
        if (get(row, "flaw") || !json_is_number(value)) {
            sound_so_far = false;
            continue;
        }
        double gain = before ? json_number_value(value) - json_number_value(before) : 0;
        require(sound_so_far && (ranking->maximize ? gain <= 0 : gain >= 0));
        before = value;
    }
}

static void check_groups(const struct results *results)
{
    json_t *grouped = json_object(), *group, *id;
    size_t g, i;
    json_array_foreach (results->groups, g, group) {
        require((size_t)get_int(group, "count") <= json_array_size(get(group, "ids")));
        json_array_foreach (get(group, "ids"), i, id) {
            require(!get(grouped, text_of(id)));
            put_bool(grouped, text_of(id), true);
        }
    }
    require(!results->groups || json_object_size(grouped) == json_array_size(results->jobs));
    json_decref(grouped);
}

/* With --top most rows are dropped as they come, which must leave the first rows of them all. */
static void check_top(const struct results *all, struct results_query query, const json_t *jobs)
{
    struct results first;
    query.top = 2;
    require(arrange(&first, &query, jobs, NULL) == 0);
    require(results_shown(&first) == MIN(results_shown(all), query.top));
    for (size_t i = 0; i < results_shown(&first); i++)
        require(json_equal(json_array_get(results_rows(&first), i),
                           json_array_get(results_rows(all), i)));
    results_free(&first);
}

static void check_query(const struct results_query *query, const json_t *jobs)
{
    struct results results;
    struct error err = {0};
    if (arrange(&results, query, jobs, &err) < 0) {
        require_refusal(&err);
    } else {
        require(query->where || json_array_size(results.jobs) == json_array_size(jobs));
        check_groups(&results);
        if (query->ranking.metric)
            check_order(&query->ranking, results_rows(&results));
        check_top(&results, *query, jobs);
    }
    results_free(&results);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct strings lines = fuzz_lines(data, size), options = {0};
    json_t *jobs = json_array();
    for (size_t i = 0; i < lines.count; i++)
        if (*lines.items[i] == '{')
            add_job(jobs, lines.items[i]);
        else
            strings_add(&options, lines.items[i]);

    struct error err = {0};
    struct results_query query;
    char *ids[] = {"1", NULL};
    json_t *flags = results_flags_of((const char *const *)options.items, &err);
    if (!flags || results_query_read(&query, ids, flags, &err) < 0) {
        require_refusal(&err);
    } else {
        query.top = 0;
        check_query(&query, jobs);
    }
    json_decref(flags);
    json_decref(jobs);
    strings_free(&options);
    strings_free(&lines);
    return 0;
}
