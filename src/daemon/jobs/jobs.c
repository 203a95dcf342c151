#include "daemon/jobs/jobs.h"

#include <math.h>

#include "base/clock.h"
#include "daemon/jobs/best.h"
#include "daemon/jobs/changes.h"
#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/dependents.h"
#include "daemon/jobs/followers.h"
#include "daemon/jobs/queue.h"
#include "daemon/jobs/revision.h"
#include "daemon/jobs/search.h"
#include "daemon/jobs/values.h"

/* A finished batch that a client is still reading is checked again after this long. */
#define DROP_AGAIN_SECONDS 1.0

#define PAUSE_SETTING "pause"

void jobs_set_paused(struct jobs *jobs, bool all, gpuset gpus)
{
    jobs->paused = all;
    jobs->paused_gpus = gpus;
    json_t *setting = json_object();
    put_bool(setting, "all", all);
    put(setting, "gpus", machine_set_to_json(jobs->machine, gpus));
    store_set(jobs->store, PAUSE_SETTING, setting);
    json_decref(setting);
    loop_set_reschedule(jobs->loop, true);
}

static void pass_on_ends(struct batch *batch)
{
    for (size_t i = 0; batch->base.request.objective.metric && i < batch->ended_count; i++) {
        int64_t first = batch_first_of_setting(batch, batch->ended[i]);
        if (first > batch->record.size || setting_is_unfinished(batch, first))
            continue;
        struct score score = score_setting(batch, first);
        search_tell(batch, first, &score);
        best_offer(batch, first, &score);
    }
    batch_truncate(batch, search_most_jobs(batch));
    followers_notify(batch);
    free(batch->ended);
    batch->ended = NULL;
    batch->ended_count = 0;
}

/* A halted sweep that is then cancelled has not come to an end a second time. */
static void review_hook(struct batch *batch)
{
    struct hook_record hook;
    bool active = job_count_in(batch->counts, JOB_STATES_ACTIVE) > 0;
    bool over = batch_is_at_end(batch);
    if ((!active && !over) || !store_read_hook(batch->owner->store, batch->record.id, &hook) ||
        hook.armed == active)
        return;
    hook.armed = active;
    hook.runs += over;
    store_update_hook(batch->owner->store, batch->record.id, &hook);
    if (over)
        loop_post(batch->owner->loop, (struct event){EVENT_HOOK_DUE, {batch->record.id}});
}

static bool has_long_work(struct batch *batch)
{
    bool reads = dependencies_review(batch), follows = follower_review(batch);
    return !batch->locked_by && !batch->removed &&
           (reads || follows || batch->halting || search_is_opening(batch) || best_is_due(batch));
}

static void settle(struct jobs *jobs, struct batch *batch)
{
    revisions_save(batch);
    pass_on_ends(batch);
    if (batch->counts[JOB_HELD] == 0)
        batch_set_halted(batch, false);
    bool finished = batch_is_finished(batch);
    if (finished != (batch->record.finished != 0)) {
        batch->record.finished = finished ? clock_wall() : 0;
        store_update_batch(jobs->store, &batch->record);
    }
    if (has_long_work(batch))
        batch_defer(batch);
    batch_list_if_finished(batch);
    queue_update(batch);
    if (batch->base.request.on_end)
        review_hook(batch);
    if (finished)
        dependents_wake(batch, 0);
    if (batch->record.lone && batch->counts[JOB_RUNNING] == 0)
        batch_drop_detail(batch);
}

static void settle_changed(struct jobs *jobs)
{
    for (struct batch *batch;
         (batch = list_item(jobs->changed.first, struct batch, changed_link));) {
        settle(jobs, batch);
        list_remove(&jobs->changed, &batch->changed_link);
        batch->in_changed = false;
    }
}

/* Settling the batch afterwards defers it again if work is left. */
static void catch_up(struct batch *batch, const struct slice *slice)
{
    batch_undefer(batch);
    if (batch->locked_by || batch->removed)
        return;
    dependencies_advance(batch, slice);
    follower_advance(batch, slice);
    if (batch->halting)
        batch_go_on_halting(batch, slice);
    if (search_is_opening(batch))
        search_advance(batch, slice);
    if (best_is_due(batch))
        best_recount(batch, slice);
}

static void enqueue(struct job *job, void *unused)
{
    (void)unused;
    job_make_resident(job);
}

static void load_some(struct jobs *jobs, const struct slice *slice)
{
    while (jobs->loading && slice_has_time(slice)) {
        struct batch *batch = batch_open(jobs, jobs->loaded.batch);
        struct selection queued = {.states = STATE_BIT(JOB_QUEUED), .next = jobs->loaded.number};
        if (!batch_load_values(batch, slice))
            return;
        if (batch && !selection_each(batch, &queued, slice, enqueue, NULL)) {
            jobs->loaded.number = queued.next;
            return;
        }
        if (batch)
            batch_mark_changed(batch);
        jobs->loaded = (struct job_id){store_next_batch(jobs->store, jobs->loaded.batch, INFINITY)};
        jobs->loading = jobs->loaded.batch != 0;
        loop_set_reschedule(jobs->loop, true);
    }
}

void jobs_load(struct jobs *jobs)
{
    struct slice slice = slice_begin_long();
    jobs->loading = true;
    load_some(jobs, &slice);
    if (jobs->loading)
        task_start(&jobs->backlog_task);
}

/* The backlog waits for the whole queue, as it takes a batch that is not in memory as finished. */
static bool work_off_backlog(void *owner, const struct slice *slice)
{
    struct jobs *jobs = owner;
    load_some(jobs, slice);
    if (jobs->loading)
        return false;
    while (jobs->backlog.first && slice_has_time(slice)) {
        catch_up(list_item(jobs->backlog.first, struct batch, backlog_link), slice);
        if (!jobs->backlog.first)
            settle_changed(jobs);
    }
    settle_changed(jobs);
    return !jobs->backlog.first;
}

static bool purge(void *store, const struct slice *slice)
{
    while (slice_has_time(slice))
        if (!store_purge(store))
            return true;
    return false;
}

void jobs_init(struct jobs *jobs)
{
    ev_timer_init(&jobs->drop_timer, loop_wake, 0, DROP_AGAIN_SECONDS);
    jobs->backlog_task = (struct task){jobs->loop, jobs, work_off_backlog};
    jobs->purge_task = (struct task){jobs->loop, jobs->store, purge};
    task_run(&jobs->purge_task);
    json_t *setting = store_setting(jobs->store, PAUSE_SETTING);
    jobs->paused = get_bool(setting, "all");
    jobs->paused_gpus = machine_set_from_json(jobs->machine, get(setting, "gpus"));
    json_decref(setting);
}

void jobs_settle(struct jobs *jobs)
{
    settle_changed(jobs);
    if (jobs->backlog.first)
        task_run(&jobs->backlog_task);
}

void jobs_drop_finished(struct jobs *jobs)
{
    list_each (batch, &jobs->finished, struct batch, finished_link) {
        if (!batch->removed && clock_steady() < batch->keep_until) {
            if (!ev_is_active(&jobs->drop_timer))
                ev_timer_again(jobs->loop->ev, &jobs->drop_timer);
            continue;
        }
        list_remove(&jobs->finished, &batch->finished_link);
        map_remove(&jobs->batches, batch->record.id);
        follower_close(batch);
        search_close(batch);
        loop_post(jobs->loop, (struct event){EVENT_BATCH_CLOSED, {batch->record.id}});
        batch_destroy(batch);
    }
}

static void retry_one(struct job *job, void *selection)
{
    best_withdraw(job);
    followers_withdraw(job);
    ((struct selection *)selection)->changed += job_apply(job, ON_RETRY, REASON_NONE);
}

bool jobs_retry(struct batch *batch, struct selection *selection, const struct slice *slice)
{
    batch->owner->revivals++;
    batch->record.ready = false; /* Its dependencies may have been retried too. */
    prerequisites_close(batch);
    followers_rewind(batch);
    search_close(batch);
    batch_mark_changed(batch);
    selection->states &= JOB_STATES_FINAL;
    if (selection_has_rowless(batch, *selection))
        selection->changed += batch_apply_to_rowless(batch, ON_RETRY);
    return selection_each(batch, selection, slice, retry_one, selection);
}

bool jobs_prepare_removal(struct batch *batch, const struct slice *slice)
{
    jobs_settle(batch->owner);
    return !batch->owner->loading && batch->owner->undecided == 0 && followers_detach(batch, slice);
}

void jobs_remove(struct batch *batch)
{
    struct jobs *jobs = batch->owner;
    follower_close(batch);
    store_remove_batch(jobs->store, &batch->record);
    task_start(&jobs->purge_task);
    changes_note(jobs, (struct job_id){batch->record.id});
    batch->removed = true;
    jobs->removals++;
}
