#include "client/live/machine.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "client/describe.h"
#include "client/live/changes.h"
#include "client/report/layout.h"
#include "client/report/timeline.h"

#define DAY (24 * 3600)

/* Each reason needs a sample of the GPUs, so the first in the queue take turns for this long. */
#define WHY_SECONDS 0.25
enum { MOST_WHYS = 100 };

/* The charts begin with at most this many of each batch's latest jobs. */
enum { FIRST_EARLIER_JOBS = 250, MOST_EARLIER_JOBS = 20000 };

static char *const members[] = {
    "id",           "name",    "state",        "reason",  "exit_code", "signal",  "escaped",
    "idle",         "command", "params",       "metrics", "submitted", "started", "ended",
    "expected_end", "gpus",    "gpu_mem_used", "gpu_mem", "dask",      "host",    NULL};

struct live_machine {
    struct change_feed feed;
    double window;
    json_t *waiting; /* Its keys are the ids of the submissions that have jobs waiting. */
    size_t turn;     /* the position among them of the next to be explained */

    /* These are set during an update. */
    json_t *update;
    struct timeline timeline;
    bool found_recent;
};

struct live_machine *live_machine_create(struct berth *client, double window)
{
    struct live_machine *machine = xcalloc(1, sizeof *machine);
    *machine = (struct live_machine){{client, NULL, members}, window, json_object()};
    return machine;
}

void live_machine_destroy(struct live_machine *machine)
{
    if (!machine)
        return;
    change_feed_free(&machine->feed);
    json_decref(machine->waiting);
    free(machine);
}

/* This frees the text. */
static void put_inert(json_t *row, const char *key, char *text)
{
    put(row, key, json_inert(text));
    free(text);
}

/* Returns what a job and a batch have in common. */
static json_t *describe_work(const json_t *view)
{
    static const char *const times[] = {"submitted", "started", "ended", "expected_end"};
    json_t *row = json_object();
    put_text(row, "id", get_text(view, "id"));
    put(row, "name", json_inert(get_text(view, "name")));
    put_text(row, "state", describe_state(view).text);
    put_inert(row, "title",
              json_object_size(get(view, "params"))
                  ? describe_pairs(get(view, "params"))
                  : describe_listed_command(get(view, "command")));
    for (size_t i = 0; i < LENGTH(times); i++)
        put(row, times[i], json_incref(get(view, times[i])));
    return row;
}

static void add_submission(struct live_machine *machine, const char *id, const json_t *view)
{
    const json_t *counts = get(view, "counts");
    bool waits =
        view && (view_is_in(view, JOB_STATES_WAITING) || counts_in(counts, JOB_STATES_WAITING) > 0);
    json_t *row = view ? describe_work(view) : NULL;
    if (row) {
        put_bool(row, "waits", waits);
        put_bool(row, "finished", view_is_in(view, JOB_STATES_FINAL));
    }
    if (counts)
        put_owned_text(row, "state", describe_counts(counts));
    put(get(machine->update, "submissions"), id, row);
    if (waits)
        put_bool(machine->waiting, id, true);
    else
        json_object_del(machine->waiting, id);
}

static bool ended_before_window(const struct live_machine *machine, const json_t *view)
{
    return get(view, "ended") && get_real(view, "ended") < machine->timeline.from;
}

/* The memory of a job that divides another's lease is part of the other's. */
static void add_job(struct live_machine *machine, const json_t *job)
{
    json_t *row = describe_work(job);
    put_inert(row, "gpus", describe_gpus(job));
    put_inert(row, "metrics", describe_pairs(get(job, "metrics")));
    put(row, "used", json_incref(get(job, "gpu_mem_used")));
    put(row, "share", json_incref(get(job, "gpu_mem")));
    put(row, "attempts",
        get(job, "nested") ? json_array() : timeline_attempts(&machine->timeline, job));
    put(get(machine->update, "jobs"), get_text(job, "id"), row);
}

static void add_if_recent(json_t *job, void *data)
{
    struct live_machine *machine = data;
    if (ended_before_window(machine, job))
        return;
    machine->found_recent = true;
    if (json_array_size(get(job, "history")) > 0)
        add_job(machine, job);
}

static int64_t count_begun(struct berth *client, const json_t *view)
{
    if (!view_is_batch(view))
        return json_array_size(get(view, "history")) > 0;
    struct change_feed feed = {client, get_text(view, "id"), (char *[]){NULL}};
    json_t *reply = change_feed_next(&feed, NULL);
    int64_t begun = get_int(reply, "begun");
    json_decref(reply);
    change_feed_free(&feed);
    return begun;
}

/* Jobs start in order, so this goes back from the last that has begun, until none is recent. */
static void add_earlier_jobs(struct live_machine *machine, const json_t *view)
{
    int64_t begun = count_begun(machine->feed.client, view);
    int64_t first = MAX(begun - MOST_EARLIER_JOBS, 0);
    struct job_range range = {get_text(view, "id"), begun};
    machine->found_recent = true;
    for (int64_t count = FIRST_EARLIER_JOBS; machine->found_recent && range.after > first;
         count *= 2) {
        range.until = range.after;
        range.after = MAX(range.until - count, first);
        machine->found_recent = false;
        change_feed_list(&machine->feed, range, add_if_recent, machine, NULL);
    }
}

static int add_listed(json_t *view, void *data, struct error *err)
{
    (void)err;
    struct live_machine *machine = data;
    add_submission(machine, get_text(view, "id"), view);
    if (!streq(get_text(view, "lease"), "cpu") && !get(view, "dask") &&
        !ended_before_window(machine, view))
        add_earlier_jobs(machine, view);
    return 0;
}

static int start_again(struct live_machine *machine, struct error *err)
{
    put_bool(machine->update, "whole", true);
    json_object_clear(machine->waiting);
    return client_each_submission(machine->feed.client, clock_wall() - DAY, add_listed, machine,
                                  err);
}

/* A single job's own view says more than that of its batch, so it comes second. */
static int add_changes(struct live_machine *machine, struct error *err)
{
    int result = 0;
    for (bool more = true; more && result == 0;) {
        json_t *reply = change_feed_next(&machine->feed, err), *view;
        const char *id;
        size_t i;
        json_object_foreach (get(reply, "batches"), id, view)
            add_submission(machine, id, json_is_null(view) ? NULL : view);
        json_array_foreach (get(reply, "page"), i, view) {
            add_job(machine, view);
            if (!view_id(view).number)
                add_submission(machine, get_text(view, "id"), view);
        }
        result = !reply ? -1 : get_bool(reply, "missed") ? start_again(machine, err) : 0;
        more = get_bool(reply, "more");
        json_decref(reply);
    }
    return result;
}

static void add_whys(struct live_machine *machine)
{
    const char *ids[MOST_WHYS];
    size_t count = 0;
    for (void *each = json_object_iter(machine->waiting); each && count < MOST_WHYS;
         each = json_object_iter_next(machine->waiting, each))
        ids[count++] = json_object_iter_key(each);
    double deadline = clock_steady() + WHY_SECONDS;
    for (size_t asked = 0; asked < count && clock_steady() < deadline; asked++) {
        const char *id = ids[machine->turn++ % count];
        json_t *answer = client_why(machine->feed.client, id, NULL);
        if (!answer)
            continue;
        put(answer, "why", json_inert(get_text(answer, "why")));
        put(get(machine->update, "whys"), id, answer);
    }
}

static json_t *describe_gpus_now(const json_t *list)
{
    static const char *const figures[] = {"state", "memory_used", "memory_total",
                                          "memory_strangers", "utilization"};
    json_t *gpus = timeline_gpus(list, NULL), *view;
    size_t g;
    json_array_foreach (list, g, view) {
        json_t *gpu = get(gpus, get_text(view, "uuid"));
        for (size_t i = 0; i < LENGTH(figures); i++)
            put(gpu, figures[i], json_incref(get(view, figures[i])));
        put(gpu, "problem", json_inert(get_text(view, "problem")));
    }
    return gpus;
}

static json_t *describe_notices(const json_t *answer)
{
    json_t *notices = json_array();
    if (get(get(answer, "driver"), "problem"))
        json_array_append_new(notices, json_inert(get_text(get(answer, "driver"), "problem")));
    if (get_bool(answer, "paused"))
        json_array_append_new(notices,
                              json_text("the queue is paused; 'berth resume' starts it again"));
    return notices;
}

json_t *live_machine_update(struct live_machine *machine, struct error *err)
{
    json_t *answer = client_gpus(machine->feed.client, err);
    if (!answer)
        return NULL;
    double now = clock_wall();
    json_t *update = machine->update = json_pack("{s{}s{}s{}}", "jobs", "submissions", "whys");
    machine->timeline = (struct timeline){get_text(answer, "logs"), 0, now - machine->window, now};
    put_real(update, "now", now);
    put(update, "gpus", describe_gpus_now(get(answer, "gpus")));
    put(update, "notices", describe_notices(answer));
    if (add_changes(machine, err) == 0) {
        add_whys(machine);
    } else {
        json_decref(update);
        update = NULL;
    }
    json_decref(answer);
    return update;
}
