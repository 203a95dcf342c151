#include "client/results.h"

#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "client/describe.h"

/* A row keeps these members of its job's view, and its "params". */
static char *const cells[] = {
    "id",   "state", "reason",  "exit_code", "signal", "message",      "escaped",      "idle",
    "dask", "host",  "started", "ended",     "gpus",   "gpu_mem_peak", "metric_stats", NULL};

bool results_is_alias(const struct results *results, const char *metric)
{
    const char *ranked = results->ranking.metric;
    return !get_bool(results->metrics, metric) && !(ranked && streq(ranked, metric));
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
    const char *name;
    json_t *unused;
    json_object_foreach (results->step_names, name, unused)
        if (strcasecmp(metric, name) == 0)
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

/* The first sweep that has such options decides. */
static void rank_as_submitted(struct results *results)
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
    results->ranking = (struct ranking){request->objective.metric, request->objective.maximize};
    if (request->mean_over.count > 0)
        results->mean_over = json_from_strings(request->mean_over.items);
}

void results_begin(struct results *results, const struct results_query *query, json_t *batches)
{
    *results = (struct results){
        .jobs = json_array(),
        .batches = batches,
        .ranking = query->ranking,
        .mean_over = json_incref((json_t *)query->mean_over),
        .metrics = json_object(),
        .step_names = json_object(),
        .query = query,
    };
    const char *id;
    json_t *batch;
    json_object_foreach (batches, id, batch) {
        put_bool(results->step_names, step_name_of(batch), true);
        results->uses_dask |= get(batch, "dask") != NULL;
    }
    conditions_init(&results->conditions, query->where);
    if (query->as_submitted && !query->ranking.metric && !query->mean_over)
        rank_as_submitted(results);
}

static bool keeps_whole_views(const struct results *results)
{
    return results->query->detail == DETAIL_JSON && !results->mean_over;
}

json_t *results_members(const struct results *results)
{
    static char *const others[] = {"params", "drawn", "lease", "utilization", "history", NULL};
    if (keeps_whole_views(results))
        return NULL;
    json_t *members = json_from_strings(cells);
    for (char *const *name = others; *name; name++)
        json_array_append_new(members, json_text(*name));
    return members;
}

/* Returns whether a member reads the same if it is missing. */
static bool is_blank(const json_t *value)
{
    return !value || json_is_false(value) || (json_is_array(value) && !json_array_size(value)) ||
           (json_is_object(value) && !json_object_size(value));
}

static void copy_member(json_t *row, const json_t *job, const char *name)
{
    if (!is_blank(get(job, name)))
        put(row, name, json_incref(get(job, name)));
}

/* A view takes 6 kB of memory, and a sixth of that as text. */
static json_t *make_row(const struct results *results, json_t *job)
{
    json_t *row = json_object();
    put(row, "params", json_incref(get(job, "params")));
    for (char *const *name = cells; *name; name++)
        copy_member(row, job, *name);
    if (results->ranking.metric)
        put_text(row, "flaw", flaw_name(ranking_flaw(&results->ranking, job)));
    if (results->query->detail == DETAIL_HISTORY)
        copy_member(row, job, "history");
    if (keeps_whole_views(results)) {
        if (results->ranking.metric)
            json_object_set(job, "flaw", json_object_get(row, "flaw"));
        put_owned_text(row, "json", json_to_text(job));
    }
    return row;
}

size_t results_shown(const struct results *results)
{
    size_t count = json_array_size(results_rows(results)), top = results->query->top;
    return top ? MIN(count, top) : count;
}

char *results_row_json(const json_t *row)
{
    return get(row, "json") ? xstrdup(get_text(row, "json")) : json_to_text(row);
}

/* A trial that is done has a message only if something is amiss, such as an unread metric. */
static void note_remark(struct results *results, json_t *row)
{
    if (!get(row, "message") || !view_is_in(row, STATE_BIT(JOB_DONE)) ||
        (results->remarked && !ranking_precedes(&results->ranking, row, results->remarked)))
        return;
    json_decref(results->remarked);
    results->remarked = json_incref(row);
}

/* A group's mean needs every one of its jobs. */
static size_t jobs_to_keep(const struct results *results)
{
    return results->query->top && !results->mean_over ? results->query->top : SIZE_MAX;
}

static void keep_best_jobs(struct results *results)
{
    if (results->ranking.metric)
        ranking_sort(&results->ranking, results->jobs);
    for (size_t count = json_array_size(results->jobs); count > jobs_to_keep(results); count--)
        json_array_remove(results->jobs, count - 1);
}

void results_add(struct results *results, json_t *job)
{
    const char *name;
    json_t *stats;
    if (json_is_false(get(job, "drawn"))) {
        results->undrawn++;
        return;
    }
    variety_add(&results->params, job);
    results->states |= STATE_BIT(job_state_named(get_text(job, "state")));
    json_object_foreach (get(job, "metric_stats"), name, stats)
        if (!get_bool(results->metrics, name))
            put_bool(results->metrics, name, !get(stats, "alias_of"));
    if (!conditions_judge(&results->conditions, &results->ranking, job))
        return;
    variety_add(&results->job_params, job);
    sharing_add(&results->sharing, job);
    json_t *row = make_row(results, job);
    note_remark(results, row);
    json_array_append_new(results->jobs, row);
    if (json_array_size(results->jobs) / 2 >= jobs_to_keep(results))
        keep_best_jobs(results);
}

/* A metric that no trial has reported yet ranks nothing, and a single trial has no mean. */
static void drop_idle_options(struct results *results)
{
    const char *metric = results->submitted.objective.metric;
    json_t *job;
    size_t i;
    if (metric && !json_object_get(results->metrics, metric)) {
        results->ranking = results->query->ranking;
        json_array_foreach (results->jobs, i, job)
            json_object_del(job, "flaw");
    }
    if (results->submitted.mean_over.count > 0 && results->params.rows < 2) {
        json_decref(results->mean_over);
        results->mean_over = NULL;
    }
}

/* If no job has any metric, the name may be right, and the jobs too young or broken to show it. */
static bool may_lack_metrics(unsigned states)
{
    return states & JOB_STATES_UNFINISHED || !job_state_in(JOB_DONE, states);
}

static int check_metric(const struct results *results, struct error *err)
{
    const char *metric = results->ranking.metric;
    if (!metric || json_object_get(results->metrics, metric) ||
        (json_object_size(results->metrics) == 0 && may_lack_metrics(results->states)))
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
        if (get(results->params.names, name))
            continue;
        char *known = describe_names(results->params.names);
        refuse(err, "--mean-over: no trial has the parameter '%.80s'; the parameters are: %s", name,
               known);
        free(known);
        return -1;
    }
    return 0;
}

static void form_groups(struct results *results)
{
    struct results_query query = {.ranking = results->ranking, .mean_over = results->mean_over};
    json_t *row;
    size_t i;
    results->groups = results_group(&query, results->jobs, results->params.names);
    results->by_id = json_object();
    json_array_foreach (results->jobs, i, row)
        put(results->by_id, get_text(row, "id"), json_incref(row));
    json_array_foreach (results->groups, i, row)
        variety_add(&results->group_params, row);
    if (results->ranking.metric)
        ranking_sort(&results->ranking, results->groups);
}

int results_finish(struct results *results, struct error *err)
{
    drop_idle_options(results);
    if (results->undrawn > 0 && results->params.rows == 0)
        return 0;
    if (check_metric(results, err) < 0 || check_mean_over(results, results->mean_over, err) < 0 ||
        conditions_check(results->query->where, results->params.names, results->metrics, err) < 0)
        return -1;
    if (results->mean_over)
        form_groups(results);
    keep_best_jobs(results);
    return 0;
}

void results_free(struct results *results)
{
    json_decref(results->jobs);
    json_decref(results->groups);
    json_decref(results->by_id);
    json_decref(results->batches);
    json_decref(results->step_names);
    json_decref(results->mean_over);
    json_decref(results->metrics);
    json_decref(results->remarked);
    variety_free(&results->params);
    variety_free(&results->job_params);
    variety_free(&results->group_params);
    conditions_free(&results->conditions);
    request_free(&results->submitted);
}
