#include "client/live/mirror.h"

#include <pthread.h>

#include "base/alloc.h"

enum { MOST_WAITING = 10000 };

/* At first only this many waiting jobs are read, as a search has seldom drawn any. */
enum { FIRST_AHEAD = 4 };

static char *const members[] = {"id",    "state",  "reason",       "exit_code", "signal", "message",
                                "drawn", "params", "metric_stats", "escaped",   "idle",   "dask",
                                "host",  NULL};

static void init(struct mirror *mirror, struct berth *client, int64_t batch)
{
    *mirror = (struct mirror){
        .jobs = json_object(),
        .changed = json_object(),
        .id = job_id_format((struct job_id){batch}),
        .feed = {client, mirror->id.text, members},
    };
}

void mirror_free(struct mirror *mirror)
{
    change_feed_free(&mirror->feed);
    json_decref(mirror->batch);
    json_decref(mirror->jobs);
    json_decref(mirror->changed);
}

static bool is_drawn(const json_t *job)
{
    return !json_is_false(get(job, "drawn"));
}

static void take_job(struct mirror *mirror, json_t *job)
{
    if (!is_drawn(job))
        return;
    put(mirror->jobs, get_text(job, "id"), json_incref(job));
    put(mirror->changed, get_text(job, "id"), json_incref(job));
}

static void take_batch(struct mirror *mirror, json_t *batch)
{
    for (; mirror->listed > get_int(batch, "size"); mirror->listed--) {
        struct label id = job_id_format((struct job_id){view_id(batch).batch, mirror->listed});
        json_object_del(mirror->changed, id.text);
        mirror->shrunk |= json_object_del(mirror->jobs, id.text) == 0;
    }
    json_decref(mirror->batch);
    mirror->batch = json_incref(batch);
}

/* A job that has not been listed is left to the listing, so that the jobs stay in order. */
static int read_changes(struct mirror *mirror, struct error *err)
{
    int64_t relist_from = INT64_MAX;
    for (bool more = true; more;) {
        json_t *reply = change_feed_next(&mirror->feed, err), *job;
        size_t i;
        if (!reply)
            return -1;
        take_batch(mirror, get(get(reply, "batches"), mirror->id.text));
        json_array_foreach (get(reply, "page"), i, job)
            if (view_id(job).number <= mirror->listed)
                take_job(mirror, job);
        if (get_bool(reply, "missed") || get(reply, "rest"))
            relist_from = MIN(relist_from, MAX(get_int(reply, "rest") - 1, 0));
        mirror->begun = get_int(reply, "begun");
        more = get_bool(reply, "more");
        json_decref(reply);
    }
    mirror->listed = MIN(mirror->listed, relist_from);
    return 0;
}

/* The listing stops before the first job that a search has yet to draw. */
static void take_listed(json_t *job, void *data)
{
    struct mirror *mirror = data;
    if (MAX(view_id(job).number, 1) != mirror->listed + 1 ||
        (!is_drawn(job) && mirror->listed >= mirror->begun))
        return;
    take_job(mirror, job);
    mirror->listed++;
}

static int list_further_jobs(struct mirror *mirror, struct error *err)
{
    int64_t last = MIN(get_int(mirror->batch, "size"), mirror->begun + MOST_WAITING);
    struct job_range range = {mirror->id.text, .until = mirror->listed};
    for (int64_t ahead = FIRST_AHEAD; mirror->listed == range.until && range.until < last;
         ahead *= 2) {
        range.after = mirror->listed;
        range.until = MIN(MAX(mirror->listed, mirror->begun) + ahead, last);
        if (change_feed_list(&mirror->feed, range, take_listed, mirror, err) < 0)
            return -1;
    }
    return 0;
}

int mirror_update(struct mirror *mirror, struct error *err)
{
    /* A cleared table would keep its size, and every later clearing would take as long. */
    json_decref(mirror->changed);
    mirror->changed = json_object();
    mirror->shrunk = false;
    return read_changes(mirror, err) < 0 ? -1 : list_further_jobs(mirror, err);
}

/* The results mark each view with its flaw, so the copies share only what is inside the views. */
static void copy_mirror(struct mirror *mirror, const struct mirror *from)
{
    const char *id;
    json_t *job;
    json_object_foreach (from->jobs, id, job)
        put(mirror->jobs, id, json_copy(job));
    mirror->batch = json_incref(from->batch);
    mirror->feed.cursor = json_incref(from->feed.cursor);
    mirror->listed = from->listed;
}

/* Brings the kept mirror up to date with a view's batch, and copies it unless `copy` is NULL. */
static int read_kept(struct mirror *copy, struct berth *client, const json_t *view,
                     struct error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct mirror kept;
    pthread_mutex_lock(&lock);
    /* A new store uses the same ids again, so the time of submission is compared too. */
    if (view_id(kept.batch).batch != view_id(view).batch ||
        get_real(kept.batch, "submitted") != get_real(view, "submitted")) {
        mirror_free(&kept);
        init(&kept, NULL, view_id(view).batch);
    }
    kept.feed.client = client;
    int result = mirror_update(&kept, err);
    if (result == 0 && copy)
        copy_mirror(copy, &kept);
    pthread_mutex_unlock(&lock);
    return result;
}

int mirror_open(struct mirror *mirror, struct berth *client, const json_t *view, struct error *err)
{
    init(mirror, client, view_id(view).batch);
    return read_kept(mirror, client, view, err);
}

void mirror_read_ahead(struct berth *client, const json_t *view)
{
    read_kept(NULL, client, view, NULL);
}
