/*
 * Most changes alter only one job's row, and the row of its setting. The results are arranged anew
 * only when their columns may differ, or the batch has ended or been retried.
 */
#include "client/live/sweep.h"

#include "base/alloc.h"
#include "client/describe.h"
#include "client/live/mirror.h"
#include "client/report/rows.h"
#include "client/report/timeline.h"

struct live_sweep {
    const struct results_query *query;
    struct mirror mirror;
    json_t *machine;
    struct timeline timeline;
    json_t *settings; /* for the key of each setting, an object with the ids of its jobs as keys */

    /* These are from the last arrangement, so the results' `jobs` may be out of date. */
    struct results_query arranged;
    struct results results;
    struct layout layout;
    json_t *described_layout;
    struct strings warnings;
    double ended;
};

struct live_sweep *live_sweep_create(struct berth *client, const struct results_query *query,
                                     struct error *err)
{
    struct live_sweep *sweep = xcalloc(1, sizeof *sweep);
    *sweep = (struct live_sweep){query, .settings = json_object()};
    json_t *view = client_show(client, query->ids[0], err);
    if (view && (sweep->machine = client_gpus(client, err)) &&
        mirror_open(&sweep->mirror, client, view, err) == 0) {
        sweep->timeline =
            (struct timeline){get_text(sweep->machine, "logs"), get_real(view, "submitted")};
    } else {
        live_sweep_destroy(sweep);
        sweep = NULL;
    }
    json_decref(view);
    return sweep;
}

static void forget_arrangement(struct live_sweep *sweep)
{
    layout_free(&sweep->layout);
    results_free(&sweep->results);
    strings_free(&sweep->warnings);
}

void live_sweep_destroy(struct live_sweep *sweep)
{
    if (!sweep)
        return;
    forget_arrangement(sweep);
    mirror_free(&sweep->mirror);
    json_decref(sweep->machine);
    json_decref(sweep->settings);
    json_decref(sweep->described_layout);
    free(sweep);
}

static bool may_change_columns(const struct results *results, const json_t *job)
{
    const char *name;
    json_t *value;
    json_object_foreach (get(job, "metric_stats"), name, value)
        if (!get(results->metrics, name) ||
            (!get_bool(results->metrics, name) && !get(value, "alias_of")))
            return true;
    return variety_is_news(&results->params, job);
}

/* All the parameters of a single trial are shown, and only some once there is another. */
static bool needs_arranging(const struct live_sweep *sweep)
{
    const char *id;
    json_t *job;
    if (sweep->results.params.rows < 2 || sweep->mirror.shrunk ||
        get_real(sweep->mirror.batch, "ended") != sweep->ended)
        return true;
    json_object_foreach (sweep->mirror.changed, id, job)
        if (may_change_columns(&sweep->results, job))
            return true;
    return false;
}

static int try_query(struct live_sweep *sweep, const struct results_query *query, struct error *err)
{
    const struct mirror *mirror = &sweep->mirror;
    struct results *results = &sweep->results;
    const char *id;
    json_t *job;
    forget_arrangement(sweep);
    sweep->arranged = *query;
    sweep->arranged.top = 1; /* The page's rows come from the mirror, and the page sorts them. */
    results_begin(results, &sweep->arranged, json_pack("{sO}", mirror->id.text, mirror->batch));
    json_object_foreach (mirror->jobs, id, job) {
        json_object_del(job, "flaw");
        results_add(results, job);
    }
    results->undrawn = get_int(mirror->batch, "size") - json_object_size(mirror->jobs);
    int result = results_finish(results, err);
    json_decref(results->by_id);
    results->by_id = json_incref(mirror->jobs);
    return result;
}

/*
 * Returns whether the page must start again from a new layout. A metric that is unknown now may be
 * reported later, so until then the page goes without a ranking.
 */
static bool arrange(struct live_sweep *sweep)
{
    struct error refusal;
    if (try_query(sweep, sweep->query, &refusal) < 0) {
        try_query(sweep, &(struct results_query){sweep->query->ids}, NULL);
        strings_add(&sweep->warnings, refusal.text);
    } else if (view_is_in(sweep->mirror.batch, JOB_STATES_FINAL)) {
        results_warnings(&sweep->results, &sweep->warnings);
    }
    sweep->ended = get_real(sweep->mirror.batch, "ended");
    sweep->layout = layout_create(&sweep->results);
    json_t *before = sweep->described_layout;
    sweep->described_layout = layout_describe(&sweep->layout);
    bool is_new = sweep->mirror.shrunk || !json_equal(before, sweep->described_layout);
    json_decref(before);
    return is_new;
}

static json_t *with_rank(json_t *described, const struct ranking *ranking, const json_t *row)
{
    struct standing standing =
        ranking->metric ? ranking_standing(ranking, row) : (struct standing){0};
    put(described, "rank", json_pack("[if]", (int)standing.tier, standing.cost));
    return described;
}

static void add_trials(json_t *update, struct live_sweep *sweep, json_t *by_id)
{
    const struct ranking *ranking = &sweep->results.ranking;
    json_t *trials = json_array(), *jobs = json_array(), *job;
    const char *id;
    json_object_foreach (by_id, id, job)
        timeline_cover(&sweep->timeline, job);
    json_object_foreach (by_id, id, job) {
        if (ranking->metric)
            put_text(job, "flaw", flaw_name(ranking_flaw(ranking, job)));
        json_t *trial = with_rank(describe_trial(&sweep->layout, job), ranking, job);
        put(trial, "attempts", timeline_attempts(&sweep->timeline, job));
        json_array_append_new(trials, trial);
        json_array_append(jobs, job);
    }
    put(update, "trials", trials);
    put(update, "gpus", timeline_gpus(get(sweep->machine, "gpus"), jobs));
    json_decref(jobs);
}

/* Within one batch, equal values are spelled the same, so their text tells the setting. */
static void join_setting(struct live_sweep *sweep, const json_t *job, json_t *touched)
{
    json_t *params = params_without(job, sweep->results.mean_over);
    char *key = json_to_text(params);
    if (!get(sweep->settings, key))
        put(sweep->settings, key, json_object());
    put_bool(get(sweep->settings, key), get_text(job, "id"), true);
    put(touched, key, json_incref(get(sweep->settings, key)));
    free(key);
    json_decref(params);
}

static json_t *describe_members(const struct live_sweep *sweep, json_t *ids)
{
    const struct results *results = &sweep->results;
    struct results_query query = {.ranking = results->ranking, .mean_over = results->mean_over};
    json_t *jobs = json_array(), *unused;
    const char *id;
    json_object_foreach (ids, id, unused)
        json_array_append(jobs, get(sweep->mirror.jobs, id));
    json_t *groups = results_group(&query, jobs, results->params.names);
    const json_t *group = json_array_get(groups, 0);
    json_t *setting = with_rank(describe_setting(&sweep->layout, group), &query.ranking, group);
    json_decref(groups);
    json_decref(jobs);
    return setting;
}

static json_t *describe_settings_of(struct live_sweep *sweep, json_t *by_id)
{
    json_t *touched = json_object(), *settings = json_array(), *value;
    const char *key;
    json_object_foreach (by_id, key, value)
        join_setting(sweep, value, touched);
    json_object_foreach (touched, key, value)
        json_array_append_new(settings, describe_members(sweep, value));
    json_decref(touched);
    return settings;
}

static void add_progress(json_t *update, const struct mirror *mirror)
{
    const json_t *counts = get(mirror->batch, "counts");
    json_t *why = counts_in(counts, JOB_STATES_WAITING) > 0
                      ? client_why(mirror->feed.client, mirror->id.text, NULL)
                      : NULL;
    put_owned_text(update, "counts", describe_counts(counts));
    put_bool(update, "finished", view_is_in(mirror->batch, JOB_STATES_FINAL));
    put(update, "expected_end", json_incref(get(mirror->batch, "expected_end")));
    put(update, "why", why ? json_inert(get_text(why, "why")) : NULL);
    put(update, "expected_start", json_incref(get(why, "expected_start")));
    json_decref(why);
}

json_t *live_sweep_update(struct live_sweep *sweep, struct error *err)
{
    struct mirror *mirror = &sweep->mirror;
    if (mirror_update(mirror, err) < 0)
        return NULL;
    json_t *update = json_object(), *rows = mirror->changed;
    if (needs_arranging(sweep) && arrange(sweep)) {
        put(update, "layout", json_incref(sweep->described_layout));
        json_object_clear(sweep->settings);
        rows = mirror->jobs;
    }
    put(sweep->results.batches, mirror->id.text, json_incref(mirror->batch));
    put(update, "batches", describe_batches(sweep->results.batches));
    put_real(update, "submitted", sweep->timeline.origin);
    put(update, "warnings", json_inert_list(&sweep->warnings));
    add_progress(update, mirror);
    add_trials(update, sweep, rows);
    put(update, "settings", sweep->results.groups ? describe_settings_of(sweep, rows) : NULL);
    return update;
}
