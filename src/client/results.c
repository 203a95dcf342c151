#include "client/results.h"

#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "client/describe.h"
#include "client/ids.h"
#include "model/request.h"

/* An attempt that had its GPU to itself is charged for all of its length, less some rounding. */
#define UNSHARED_PART 0.9

/* The measured attempts stand for all if they took this part of the GPUs' time. */
#define LEAST_MEASURED_PART 0.75

bool param_varies(const json_t *rows, const char *name)
{
    const json_t *first = get(get(json_array_get(rows, 0), "params"), name);
    for (size_t i = 1; i < json_array_size(rows); i++) {
        const json_t *value = get(get(json_array_get(rows, i), "params"), name);
        if (value != first && !json_equal(value, first))
            return true;
    }
    return first && json_array_size(rows) == 1;
}

void results_choose_columns(struct results *results)
{
    const char *name;
    json_t *value;
    size_t i;
    json_array_foreach (results->jobs, i, value) {
        json_t *stats;
        json_object_foreach (get(value, "metric_stats"), name, stats)
            if (!get_bool(results->metrics, name))
                put_bool(results->metrics, name, !get(stats, "alias_of"));
        json_object_update_missing(results->params, get(value, "params"));
    }
    json_object_foreach (results->params, name, value)
        put_bool(results->params, name, param_varies(results->jobs, name));
}

bool results_is_alias(const struct results *results, const char *metric)
{
    const char *ranked = results->ranking.metric;
    return !get_bool(results->metrics, metric) && !(ranked && streq(ranked, metric));
}

bool results_use_dask(const struct results *results)
{
    const char *id;
    json_t *batch;
    json_object_foreach (results->batches, id, batch)
        if (get(batch, "dask"))
            return true;
    return false;
}

const char *step_name_of(const json_t *view)
{
    const char *named = options_value(get(view, "options"), "step");
    return named ? named : "step";
}

/* Only whole names count, because "loss_epoch" and "loss/step" are losses. */
bool results_is_counter(const struct results *results, const char *metric)
{
    static const char *const prefixes[] = {"train/",  "train ", "trainer/", "time/", "global_",
                                           "global ", "total_", "current_", "num_",  "_"};
    static const char *const counters[] = {"step",   "epoch",    "iter",      "iteration",
                                           "it",     "batch",    "batch_idx", "episode",
                                           "update", "timestep", "round"};
    const char *id;
    json_t *batch;
    json_object_foreach (results->batches, id, batch)
        if (strcasecmp(metric, step_name_of(batch)) == 0)
            return true;
    for (size_t i = 0; i < LENGTH(prefixes); i++)
        if (strncasecmp(metric, prefixes[i], strlen(prefixes[i])) == 0)
            metric += strlen(prefixes[i]);
    for (size_t i = 0; i < LENGTH(counters); i++) {
        size_t length = strlen(counters[i]);
        if (strncasecmp(metric, counters[i], length) == 0 &&
            (!metric[length] || strcasecmp(metric + length, "s") == 0))
            return true;
    }
    return false;
}

static int add_job(json_t *job, void *data, struct error *err)
{
    (void)err;
    struct results *results = data;
    if (get(results->by_id, get_text(job, "id")))
        return 0;
    if (json_is_false(get(job, "drawn"))) {
        results->undrawn++;
        return 0;
    }
    json_object_set(results->by_id, get_text(job, "id"), job);
    return json_array_append(results->jobs, job);
}

static int load_id(struct results *results, struct berth *client, const char *text,
                   struct error *err)
{
    struct job_id id;
    struct label found;
    if (client_find_id(client, text, &found, err) < 0 ||
        client_each_job(client, found.text, add_job, results, err) < 0 ||
        job_id_parse(found.text, &id, err) < 0)
        return -1;
    struct label batch = job_id_format((struct job_id){id.batch});
    if (!get(results->batches, batch.text))
        put(results->batches, batch.text, client_show(client, batch.text, err));
    return get(results->batches, batch.text) ? 0 : -1;
}

/* If no job has any metric, the name may be right, and the jobs too young or broken to show it. */
static bool may_lack_metrics(const json_t *jobs)
{
    bool done = false;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        if (view_is_in(json_array_get(jobs, i), JOB_STATES_UNFINISHED))
            return true;
        done |= view_is_in(json_array_get(jobs, i), STATE_BIT(JOB_DONE));
    }
    return !done;
}

static int check_metric(const struct results *results, struct error *err)
{
    const char *metric = results->ranking.metric;
    if (!metric || json_object_get(results->metrics, metric) ||
        (json_object_size(results->metrics) == 0 && may_lack_metrics(results->jobs)))
        return 0;
    char *names = describe_names(results->metrics), *ids = describe_names(results->batches);
    refuse(err,
           "no job of %s has printed '%.100s'; the metrics so far are: %s. If the jobs print it in "
           "another form, give the sweep --metric NAME=PATTERN; 'berth metrics --from FILE' shows "
           "what berth reads from a log",
           ids, metric, names);
    free(ids);
    free(names);
    return -1;
}

static int check_mean_over(const struct results *results, const json_t *names, struct error *err)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = text_of(json_array_get(names, i));
        if (get(results->params, name))
            continue;
        char *known = describe_names(results->params);
        refuse(err, "--mean-over: no trial has the parameter '%.80s'; the parameters are: %s", name,
               known);
        free(known);
        return -1;
    }
    return 0;
}

/* The first sweep that has such options decides. A metric that no trial has reported yet ranks
 * nothing. */
static void rank_as_submitted(struct results *results, struct results_query *query)
{
    struct request *request = &results->submitted;
    const char *id;
    json_t *batch;
    json_object_foreach (results->batches, id, batch) {
        if (request_parse(request, get(batch, "options"), NULL) == 0 &&
            (request->objective.metric || request->mean_over.count > 0))
            break;
        request_free(request);
    }
    if (request->objective.metric && json_object_get(results->metrics, request->objective.metric))
        query->ranking = (struct ranking){request->objective.metric, request->objective.maximize};
    if (request->mean_over.count > 0 && json_array_size(results->jobs) > 1)
        query->mean_over = results->mean_over = json_from_strings(request->mean_over.items);
    results->ranking = query->ranking;
}

void results_init(struct results *results)
{
    *results = (struct results){
        .jobs = json_array(),
        .params = json_object(),
        .metrics = json_object(),
        .by_id = json_object(),
        .batches = json_object(),
    };
}

int results_arrange(struct results *results, const struct results_query *asked, struct error *err)
{
    struct results_query query = *asked;
    results->ranking = query.ranking;
    results->mean_over = json_incref((json_t *)query.mean_over);
    results_choose_columns(results);
    if (query.as_submitted && !query.ranking.metric && !query.mean_over)
        rank_as_submitted(results, &query);
    if (results->undrawn > 0 && json_array_size(results->jobs) == 0)
        return 0;
    if (check_metric(results, err) < 0 || check_mean_over(results, query.mean_over, err) < 0 ||
        results_filter(&query, results->jobs, results->params, results->metrics, err) < 0)
        return -1;
    if (query.mean_over)
        results->groups = results_group(&query, results->jobs, results->params);
    if (!query.ranking.metric)
        return 0;
    json_t *job;
    size_t i;
    json_array_foreach (results->jobs, i, job)
        put_text(job, "flaw", flaw_name(ranking_flaw(&query.ranking, job)));
    ranking_sort(&query.ranking, results->jobs);
    if (results->groups)
        ranking_sort(&query.ranking, results->groups);
    return 0;
}

int results_load(struct results *results, struct berth *client, const struct results_query *query,
                 struct error *err)
{
    results_init(results);
    for (char *const *id = query->ids; *id; id++)
        if (load_id(results, client, *id, err) < 0)
            return -1;
    return results_arrange(results, query, err);
}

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
    size_t replaced = results->groups ? json_array_size(results->jobs) : 0;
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
    json_array_foreach (results->groups ? results->jobs : NULL, i, job) {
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

/* A trial that is done has a message only if something is amiss, such as an unread metric. */
static void warn_of_done_trial(const struct results *results, struct strings *warnings)
{
    const json_t *job;
    size_t i;
    json_array_foreach (results->jobs, i, job)
        if (get(job, "message") && view_is_in(job, STATE_BIT(JOB_DONE))) {
            strings_add_owned(warnings,
                              xasprintf("%s: %s", get_text(job, "id"), get_text(job, "message")));
            return;
        }
}

const char *results_why_empty(const struct results *results)
{
    return json_object_size(results->by_id) ? "no trial meets the conditions of --where"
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
    warn_of_done_trial(results, warnings);
    warn_of_mixed_commands(results, warnings);
    warn_of_replaced_trials(results, warnings);
    warn_of_repeated_trials(results, warnings);
}

struct sharing_gain results_sharing_gain(const struct results *results)
{
    double alone = 0, measured = 0, kept = 0, restarted = 0;
    bool shared = false;
    for (size_t i = 0; i < json_array_size(results->jobs); i++) {
        const json_t *history = get(json_array_get(results->jobs, i), "history");
        for (size_t a = 0; a < json_array_size(history); a++) {
            const json_t *attempt = json_array_get(history, a);
            double used = get_real(attempt, "gpu_seconds");
            double length = get_real(attempt, "ended") - get_real(attempt, "started");
            shared |= used < UNSHARED_PART * length;
            if (!get(attempt, "gpu_seconds"))
                used = length;
            if (streq(get_text(attempt, "outcome"), "restarted")) {
                restarted += used;
                continue;
            }
            kept += used;
            alone += get_real(attempt, "seconds_alone");
            measured += get(attempt, "seconds_alone") ? used : 0;
        }
    }
    bool known = measured > 0 && measured >= LEAST_MEASURED_PART * kept;
    return (struct sharing_gain){shared, known ? alone / measured * kept / (kept + restarted) : 0};
}

void results_free(struct results *results)
{
    json_decref(results->jobs);
    json_decref(results->params);
    json_decref(results->metrics);
    json_decref(results->groups);
    json_decref(results->by_id);
    json_decref(results->batches);
    json_decref(results->mean_over);
    request_free(&results->submitted);
}
