/*
 * This keeps a copy of each job's view. Most changes alter only that job's row, and the row of its
 * setting. The results are arranged anew only when the columns may differ, or the batch has ended.
 */
#include "client/live/sweep.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "client/describe.h"
#include "client/live/changes.h"
#include "client/report/rows.h"
#include "client/report/timeline.h"

/* Of the trials that have yet to begin, this many are shown. */
enum { MOST_WAITING = 10000 };

/* Listing starts with this many jobs a page, as most calls find nothing that a search has drawn. */
enum { FIRST_PAGE = 4 };

static char *const members[] = {"id",      "state",   "reason", "exit_code", "signal",
                                "message", "started", "drawn",  "params",    "metric_stats",
                                "escaped", "idle",    "dask",   "host",      NULL};

struct live_sweep {
    const struct results_query *query;
    struct label id;
    struct change_feed feed;
    json_t *machine, *batch;
    int64_t listed; /* The batch's first so many jobs have been read. */
    int64_t begun;

    json_t *jobs;     /* every view, by id */
    json_t *changed;  /* those that the next update must send */
    json_t *settings; /* for the key of each setting, an object with the ids of its jobs as keys */
    struct timeline timeline;

    bool stale; /* The rest must be worked out again. */
    struct results results;
    struct layout layout;
    json_t *sent_layout;
    struct strings warnings;
};

struct live_sweep *live_sweep_create(struct berth *client, const struct results_query *query,
                                     struct error *err)
{
    json_t *view = client_show(client, query->ids[0], err);
    json_t *machine = view ? client_gpus(client, err) : NULL;
    struct live_sweep *sweep = machine ? xcalloc(1, sizeof *sweep) : NULL;
    if (sweep)
        *sweep = (struct live_sweep){
            .query = query,
            .id = job_id_format((struct job_id){view_id(view).batch}),
            .feed = {client, sweep->id.text, members},
            .machine = machine,
            .jobs = json_object(),
            .changed = json_object(),
            .settings = json_object(),
            .timeline = {get_text(machine, "logs"), get_real(view, "submitted")},
            .stale = true,
        };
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
    change_feed_free(&sweep->feed);
    json_decref(sweep->machine);
    json_decref(sweep->batch);
    json_decref(sweep->jobs);
    json_decref(sweep->changed);
    json_decref(sweep->settings);
    json_decref(sweep->sent_layout);
    free(sweep);
}

static bool may_change_columns(const struct results *results, const json_t *job)
{
    const json_t *others = get(json_array_get(results->jobs, 0), "params");
    const char *name;
    json_t *value;
    json_object_foreach (get(job, "metric_stats"), name, value)
        if (!get(results->metrics, name) ||
            (!get_bool(results->metrics, name) && !get(value, "alias_of")))
            return true;
    json_object_foreach (get(job, "params"), name, value)
        if (!get_bool(results->params, name) && !json_equal(value, get(others, name)))
            return true;
    /* All the parameters of a single trial are shown, and only some once there is another. */
    return json_array_size(results->jobs) < 2;
}

static bool is_drawn(const json_t *job)
{
    return !json_is_false(get(job, "drawn"));
}

static void take_job(struct live_sweep *sweep, json_t *job)
{
    if (!is_drawn(job))
        return;
    sweep->stale = sweep->stale || may_change_columns(&sweep->results, job);
    timeline_cover(&sweep->timeline, job);
    put(sweep->jobs, get_text(job, "id"), json_incref(job));
    put(sweep->changed, get_text(job, "id"), json_incref(job));
}

/* The page is then sent all that remain. */
static void drop_jobs_beyond(struct live_sweep *sweep, int64_t size)
{
    const char *id;
    json_t *job;
    void *next;
    json_object_foreach_safe(sweep->jobs, next, id, job)
    {
        if (view_id(job).number <= size)
            continue;
        json_object_del(sweep->jobs, id);
        json_object_clear(sweep->sent_layout);
        sweep->stale = true;
    }
    sweep->listed = MIN(sweep->listed, size);
}

static void take_batch(struct live_sweep *sweep, json_t *batch)
{
    if (get_int(batch, "size") < get_int(sweep->batch, "size"))
        drop_jobs_beyond(sweep, get_int(batch, "size"));
    sweep->stale |= get_real(batch, "ended") != get_real(sweep->batch, "ended");
    json_decref(sweep->batch);
    sweep->batch = json_incref(batch);
}

static int read_changes(struct live_sweep *sweep, struct error *err)
{
    for (bool more = true; more;) {
        json_t *reply = change_feed_next(&sweep->feed, err), *job;
        size_t i;
        if (!reply)
            return -1;
        take_batch(sweep, get(get(reply, "batches"), sweep->id.text));
        json_array_foreach (get(reply, "page"), i, job)
            take_job(sweep, job);
        if (get_bool(reply, "missed"))
            sweep->listed = 0;
        else if (get(reply, "rest"))
            sweep->listed = MIN(sweep->listed, get_int(reply, "rest") - 1);
        sweep->begun = get_int(reply, "begun");
        more = get_bool(reply, "more");
        json_decref(reply);
    }
    return 0;
}

/* It stops before the first job that a search has yet to draw, and goes on there next time. */
static int list_further_jobs(struct live_sweep *sweep, struct error *err)
{
    int64_t last = MIN(get_int(sweep->batch, "size"), sweep->begun + MOST_WAITING);
    for (int64_t limit = FIRST_PAGE; sweep->listed < last; limit = MIN(2 * limit, last)) {
        json_t *job, *page = change_feed_list(&sweep->feed, sweep->id.text, sweep->listed,
                                              MIN(limit, last - sweep->listed), err);
        size_t i;
        if (!page)
            return -1;
        json_array_foreach (page, i, job) {
            if (!is_drawn(job) && sweep->listed >= sweep->begun)
                break;
            take_job(sweep, job);
            sweep->listed++;
        }
        if (i == 0 || i < json_array_size(page))
            last = 0;
        json_decref(page);
    }
    return 0;
}

static int try_query(struct live_sweep *sweep, const struct results_query *query, struct error *err)
{
    struct results *results = &sweep->results;
    const char *id;
    json_t *job;
    forget_arrangement(sweep);
    results_init(results);
    json_decref(results->by_id);
    results->by_id = json_incref(sweep->jobs);
    put(results->batches, sweep->id.text, json_incref(sweep->batch));
    json_object_foreach (sweep->jobs, id, job) {
        json_object_del(job, "flaw");
        json_array_append(results->jobs, job);
    }
    results->undrawn = get_int(sweep->batch, "size") - json_object_size(sweep->jobs);
    return results_arrange(results, query, err);
}

/* A metric that is unknown now may be reported later, so the page goes on without a ranking. */
static void arrange(struct live_sweep *sweep)
{
    struct error refusal;
    if (try_query(sweep, sweep->query, &refusal) < 0) {
        try_query(sweep, &(struct results_query){sweep->query->ids}, NULL);
        strings_add(&sweep->warnings, refusal.text);
    } else if (view_is_in(sweep->batch, JOB_STATES_FINAL)) {
        results_warnings(&sweep->results, &sweep->warnings);
    }
    sweep->layout = layout_create(&sweep->results);
    sweep->stale = false;
}

/* Returns the layout if the page does not have it yet. All rows must then be sent again. */
static json_t *new_layout(struct live_sweep *sweep)
{
    json_t *layout = layout_describe(&sweep->layout);
    bool same = json_equal(layout, sweep->sent_layout);
    json_decref(sweep->sent_layout);
    sweep->sent_layout = layout;
    if (same)
        return NULL;
    json_object_clear(sweep->settings);
    json_object_clear(sweep->changed);
    json_object_update(sweep->changed, sweep->jobs);
    return json_copy(layout);
}

static json_t *with_rank(json_t *described, const struct ranking *ranking, const json_t *row)
{
    struct standing standing =
        ranking->metric ? ranking_standing(ranking, row) : (struct standing){0};
    put(described, "rank", json_pack("[if]", (int)standing.tier, standing.cost));
    return described;
}

static void add_trials(json_t *update, struct live_sweep *sweep)
{
    const struct ranking *ranking = &sweep->results.ranking;
    json_t *trials = json_array(), *jobs = json_array(), *job;
    const char *id;
    json_object_foreach (sweep->changed, id, job) {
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
    json_t *params = json_copy(get(job, "params")), *name;
    size_t i;
    json_array_foreach (sweep->results.mean_over, i, name)
        json_object_del(params, text_of(name));
    char *key = json_to_text(params);
    if (!get(sweep->settings, key))
        put(sweep->settings, key, json_object());
    json_t *ids = get(sweep->settings, key);
    put_bool(ids, get_text(job, "id"), true);
    put(touched, key, json_incref(ids));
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
        json_array_append(jobs, get(sweep->jobs, id));
    json_t *groups = results_group(&query, jobs, results->params),
           *group = json_array_get(groups, 0);
    json_t *setting = with_rank(describe_setting(&sweep->layout, group), &query.ranking, group);
    json_decref(groups);
    json_decref(jobs);
    return setting;
}

static json_t *describe_changed_settings(struct live_sweep *sweep)
{
    json_t *touched = json_object(), *settings = json_array(), *value;
    const char *key;
    json_object_foreach (sweep->changed, key, value)
        join_setting(sweep, value, touched);
    json_object_foreach (touched, key, value)
        json_array_append_new(settings, describe_members(sweep, value));
    json_decref(touched);
    return settings;
}

static void add_progress(json_t *update, const struct live_sweep *sweep)
{
    const json_t *counts = get(sweep->batch, "counts");
    json_t *why = counts_in(counts, JOB_STATES_WAITING) > 0
                      ? client_why(sweep->feed.client, sweep->id.text, NULL)
                      : NULL;
    put_owned_text(update, "counts", describe_counts(counts));
    put_bool(update, "finished", view_is_in(sweep->batch, JOB_STATES_FINAL));
    put(update, "expected_end", json_incref(get(sweep->batch, "expected_end")));
    put(update, "why", why ? json_inert(get_text(why, "why")) : NULL);
    put(update, "expected_start", json_incref(get(why, "expected_start")));
    json_decref(why);
}

json_t *live_sweep_update(struct live_sweep *sweep, struct error *err)
{
    if (read_changes(sweep, err) < 0 || list_further_jobs(sweep, err) < 0)
        return NULL;
    json_t *update = json_object();
    if (sweep->stale) {
        arrange(sweep);
        put(update, "layout", new_layout(sweep));
    }
    put(sweep->results.batches, sweep->id.text, json_incref(sweep->batch));
    put(update, "batches", describe_batches(sweep->results.batches));
    put_real(update, "submitted", sweep->timeline.origin);
    put(update, "warnings", json_inert_list(&sweep->warnings));
    add_progress(update, sweep);
    add_trials(update, sweep);
    put(update, "settings", sweep->results.groups ? describe_changed_settings(sweep) : NULL);
    json_object_clear(sweep->changed);
    return update;
}
