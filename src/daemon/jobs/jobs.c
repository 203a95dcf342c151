#include "daemon/jobs/jobs.h"

#include "base/clock.h"
#include "daemon/jobs/best.h"
#include "daemon/jobs/changes.h"
#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/followers.h"
#include "daemon/jobs/queue.h"
#include "daemon/jobs/revision.h"
#include "daemon/jobs/search.h"

/* A finished batch that a client is still reading is checked again after this long. */
#define DROP_AGAIN_SECONDS 1.0

#define PAUSE_SETTING "pause"

void jobs_init(struct jobs *jobs)
{
    ev_timer_init(&jobs->drop_timer, loop_wake, 0, DROP_AGAIN_SECONDS);
    json_t *setting = store_setting(jobs->store, PAUSE_SETTING);
    jobs->paused = get_bool(setting, "all");
    jobs->paused_gpus = machine_set_from_json(jobs->machine, get(setting, "gpus"));
    json_decref(setting);
}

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

static void settle(struct jobs *jobs, struct batch *batch)
{
    struct job_id blocker;
    revisions_save(batch);
    if (!batch->record.ready && !batch_is_finished(batch)) {
        enum readiness readiness = batch_readiness(batch, &blocker);
        batch->record.ready = readiness == DEPENDENCIES_MET;
        if (batch->record.ready)
            store_update_batch(jobs->store, &batch->record);
        if (readiness == DEPENDENCIES_FAILED)
            batch_apply(batch, ON_DEPENDENCY_FAILED);
    }
    follower_advance(batch);
    pass_on_ends(batch);
    if (batch->counts[JOB_HELD] == 0)
        batch_set_halted(batch, false);
    bool finished = batch_is_finished(batch);
    if (finished != (batch->record.finished != 0)) {
        batch->record.finished = finished ? clock_wall() : 0;
        store_update_batch(jobs->store, &batch->record);
    }
    batch_list_if_finished(batch);
    queue_update(batch);
    if (batch->base.request.on_end)
        review_hook(batch);
    if (finished)
        batch_mark_dependents(batch, 0);
    if (batch->record.lone && batch->counts[JOB_RUNNING] == 0)
        batch_drop_detail(batch);
}

void jobs_settle(struct jobs *jobs)
{
    for (struct batch *batch;
         (batch = list_item(jobs->changed.first, struct batch, changed_link));) {
        settle(jobs, batch);
        list_remove(&jobs->changed, &batch->changed_link);
        batch->in_changed = false;
    }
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

int64_t jobs_retry(struct batch *batch, const struct selection *selection)
{
    follower_prepare_retry(batch, *selection);
    search_close(batch);
    int64_t count = batch_apply_to(batch, ON_RETRY, *selection);
    best_recount(batch);
    followers_withdraw(batch, selection->number);
    return count;
}

void jobs_remove(struct jobs *jobs, struct batch *batch)
{
    batch_apply(batch, ON_CANCEL);
    jobs_settle(jobs); /* The batches that run after it must see how it ended. */
    followers_detach(batch);
    follower_close(batch);
    store_remove_batch(jobs->store, &batch->record);
    changes_note(jobs, (struct job_id){batch->record.id});
    batch->removed = true;
}
