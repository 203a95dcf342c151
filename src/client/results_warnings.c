/* What a reader of the results could otherwise miss. client/results.h has the contract. */
#include "base/alloc.h"
#include "base/text.h"
#include "client/results.h"

static const json_t *batch_of(const struct results *results, const json_t *id)
{
    struct job_id batch = {view_id(get(results->by_id, text_of(id))).batch};
    return get(results->batches, job_id_format(batch).text);
}

static json_t *variables_of(const json_t *batch)
{
    json_t *variables = json_object(), *option;
    size_t i;
    json_array_foreach (get(batch, "options"), i, option)
        if (skip_prefix(text_of(option), "env="))
            put_bool(variables, text_of(option), true);
    return variables;
}

static bool same_variables(const json_t *batch, const json_t *other)
{
    json_t *a = variables_of(batch), *b = variables_of(other);
    bool same = json_equal(a, b);
    json_decref(a);
    json_decref(b);
    return same;
}

/* What a command holds outside its parameters, such as --epochs 10, is a setting too. */
static void warn_of_mixed_commands(const struct results *results, struct strings *warnings)
{
    for (size_t g = 0; g < json_array_size(results->groups); g++) {
        const json_t *ids = get(json_array_get(results->groups, g), "ids");
        const json_t *first = batch_of(results, json_array_get(ids, 0));
        for (size_t i = 1; i < json_array_size(ids); i++) {
            const json_t *other = batch_of(results, json_array_get(ids, i));
            if (first == other || (json_equal(get(first, "command"), get(other, "command")) &&
                                   same_variables(first, other)))
                continue;
            strings_add_owned(
                warnings,
                xasprintf("%s and %s ran different commands or --env, but their trials are "
                          "averaged together; rank each alone to keep them apart",
                          get_text(first, "id"), get_text(other, "id")));
            return;
        }
    }
}

static void warn_of_replaced_trials(const struct results *results, struct strings *warnings)
{
    size_t replaced = json_array_size(results->jobs);
    for (size_t g = 0; g < json_array_size(results->groups); g++)
        replaced -= json_array_size(get(json_array_get(results->groups, g), "ids"));
    if (replaced)
        strings_add_owned(warnings, xasprintf("the means leave out %zu failed or cancelled trial%s "
                                              "that a later sweep ran again",
                                              replaced, plural(replaced)));
}

static void warn_of_repeated_trials(const struct results *results, struct strings *warnings)
{
    json_t *seen = json_object(), *job;
    size_t i;
    json_array_foreach (results->jobs, i, job) {
        char *params = json_to_text(get(job, "params"));
        const json_t *twin = get(seen, params);
        bool is_done = view_is_in(job, STATE_BIT(JOB_DONE));
        if (is_done && !twin)
            put(seen, params, json_incref(get(job, "id")));
        free(params);
        if (is_done && twin) {
            strings_add_owned(
                warnings,
                xasprintf("%s and %s have the very same parameters, and the means count both",
                          text_of(twin), get_text(job, "id")));
            break;
        }
    }
    json_decref(seen);
}

const char *results_why_empty(const struct results *results)
{
    return results->params.rows > 0 ? "no trial meets the conditions of --where"
                                    : "the search has not begun any trial";
}

void results_warnings(const struct results *results, struct strings *warnings)
{
    const json_t *first = json_array_get(results_rows(results), 0);
    const char *metric = results->ranking.metric;
    if (!first)
        strings_add(warnings, results_why_empty(results));
    else if (metric && !json_is_number(ranking_value(&results->ranking, first, metric)))
        strings_add_owned(warnings, xasprintf("there is no winner, as no sound trial has a value "
                                              "of '%s'",
                                              metric));
    else if (metric && get(first, "flaw"))
        strings_add_owned(warnings, xasprintf("there is no sound winner: even the first row is "
                                              "marked as %s",
                                              get_text(first, "flaw")));
    if (results->remarked)
        strings_add_owned(warnings, xasprintf("%s: %s", get_text(results->remarked, "id"),
                                              get_text(results->remarked, "message")));
    if (!results->groups)
        return;
    warn_of_mixed_commands(results, warnings);
    warn_of_replaced_trials(results, warnings);
    warn_of_repeated_trials(results, warnings);
}
