#include "daemon/jobs/followers.h"

#include "base/alloc.h"

/* A follower looks at more trials only if fewer than this many of its jobs are ready. */
enum { ENOUGH_READY = 250 };

#define followers_each(each, leader)                                                               \
    list_each (each, followers_of(leader), struct batch, follower_link)

static const struct list *followers_of(const struct batch *leader)
{
    static const struct list none;
    const struct list *followers = map_get(&leader->owner->followers, leader->record.id);
    return followers ? followers : &none;
}

static void follower_open(struct batch *batch)
{
    struct map *by_leader = &batch->owner->followers;
    struct list *followers = map_get(by_leader, batch->base.request.after_each.batch);
    if (!followers)
        map_put(by_leader, batch->base.request.after_each.batch,
                followers = xcalloc(1, sizeof *followers));
    list_append(followers, &batch->follower_link);
    batch->following.open = true;
}

void follower_close(struct batch *batch)
{
    if (!batch->following.open)
        return;
    struct map *by_leader = &batch->owner->followers;
    struct list *followers = map_get(by_leader, batch->base.request.after_each.batch);
    list_remove(followers, &batch->follower_link);
    if (followers->count == 0) {
        map_remove(by_leader, batch->base.request.after_each.batch);
        free(followers);
    }
    batch->following = (struct following){0};
}

static void inherit(struct job *job, const struct job *trial)
{
    const struct attempt_record *last = job_last_attempt(&trial->record);
    json_t *stored = inheritance_from(trial->batch, trial->record.id.number);
    if (trial->record.state == JOB_DONE)
        put_bool(stored, "ready", true);
    if (last && last->machine && last->left_files)
        put_text(stored, "machine", last->machine);
    store_write_values(job->batch->owner->store, job->record.id.batch, job->record.id.number,
                       stored);
    json_decref(stored);
}

/* Admits or fails a job whose trial has ended. `leader` is NULL if it has been removed. */
static void examine(struct batch *batch, struct batch *leader, int64_t number)
{
    struct job *job = job_open(batch, number), *trial = NULL;
    if (!job_state_in(job->record.state, JOB_STATES_WAITING) ||
        follower_is_ready(batch, number, NULL))
        goto out;
    if (leader && followed_number(batch, leader, number) <= leader->record.size)
        trial = job_open(leader, followed_number(batch, leader, number));
    if (trial && !job_state_is_final(trial->record.state))
        goto out;
    if (trial)
        inherit(job, trial);
    if (trial && trial->record.state == JOB_DONE)
        job_admit(job);
    else
        job_apply(job, ON_DEPENDENCY_FAILED, REASON_DEPENDENCY);
out:
    if (trial)
        job_close(trial);
    job_close(job);
}

/* Whether trials have ended without ever having a row, as when their batch was cancelled. */
static bool has_ended_in_bulk(const struct batch *leader)
{
    return leader->rowless > 0 && job_state_is_final(leader->record.rest);
}

static bool may_have_ended(const struct batch *leader, int64_t number)
{
    for (size_t i = 0; i < leader->ended_count; i++)
        if (leader->ended[i] == number)
            return true;
    return (leader->record.lone && batch_is_finished(leader)) || number > leader->record.size ||
           has_ended_in_bulk(leader);
}

static void conclude_again(struct batch *batch)
{
    batch->following.concluded = false;
    batch->following.swept = 0;
}

/* A search may have reached its target, or have been given another --max-trials. */
static void match_size(struct batch *batch, const struct batch *leader)
{
    if (leader->record.size > batch->record.size && !batch_is_finished(batch)) {
        batch_extend(batch, leader->record.size);
        conclude_again(batch);
    }
    batch_truncate(batch, leader->record.size);
}

void followers_notify(struct batch *leader)
{
    followers_each (batch, leader) {
        if (follows_one_trial(batch, leader)) {
            if (may_have_ended(leader, batch->base.request.after_each.number)) {
                batch->following.caught_up = false;
                batch_defer(batch);
            }
            continue;
        }
        batch_mark_changed(batch);
        match_size(batch, leader);
        if (batch->locked_by) { /* It looks at all the trials once it is unlocked. */
            batch->following = (struct following){.open = true};
            continue;
        }
        for (size_t i = 0; i < leader->ended_count; i++)
            if (leader->ended[i] <= batch->record.size)
                examine(batch, leader, leader->ended[i]);
    }
}

/* Looks at the next of the leader's trials that has ended. */
static void scan(struct batch *batch, struct batch *leader)
{
    struct following *following = &batch->following;
    following->caught_up = !leader || follows_one_trial(batch, leader);
    if (!following->caught_up) {
        batch_truncate(batch, leader->record.size);
        int64_t next = batch_next_row(leader, following->examined + 1, JOB_STATES_FINAL);
        following->caught_up = next < 0 || next > batch->record.size;
        if (!following->caught_up)
            examine(batch, leader, following->examined = next);
    } else if (leader) {
        examine(batch, leader, 1);
        following->concluded = true;
    }
}

/* Takes one step in failing the jobs of trials that ended in bulk. */
static void conclude(struct batch *batch, struct batch *leader)
{
    int64_t number = batch_next_row(batch, batch->following.swept, JOB_STATES_WAITING);
    if (number >= 0) {
        batch->following.swept = number + 1;
        examine(batch, leader, number);
        return;
    }
    /* The jobs of unfinished trials get rows, which sets them apart from the rest. */
    while (leader && (number = batch_next_row(leader, number + 1, JOB_STATES_UNFINISHED)) >= 0 &&
           number <= batch->record.size) {
        struct job *job = job_open(batch, number);
        if (!job->has_row)
            job_admit(job);
        job_close(job);
    }
    batch_apply_to_rowless(batch, ON_DEPENDENCY_FAILED);
    batch->following.concluded = true;
}

/* A leader that is not in memory has finished. One that is may have ends still to tell. */
static bool may_conclude(const struct batch *batch)
{
    const struct batch *leader =
        map_get(&batch->owner->batches, batch->base.request.after_each.batch);
    return !leader || leader->removed ||
           (leader->ended_count == 0 && !leader->locked_by &&
            (batch_is_finished(leader) || has_ended_in_bulk(leader)));
}

bool follower_review(struct batch *batch)
{
    const struct following *following = &batch->following;
    if (batch->kind != BATCH_EACH || batch_is_finished(batch))
        return false;
    if (!following->open)
        follower_open(batch);
    return following->caught_up ? !following->concluded && may_conclude(batch)
                                : batch_count_resident_queued(batch) < ENOUGH_READY;
}

void follower_advance(struct batch *batch, const struct slice *slice)
{
    while (follower_review(batch) && slice_has_time(slice))
        (batch->following.caught_up ? conclude : scan)(batch, batch_leader(batch));
}

bool followers_detach(struct batch *leader, const struct slice *slice)
{
    followers_each (batch, leader) {
        while (!batch->following.caught_up && !batch_is_finished(batch)) {
            if (!slice_has_time(slice))
                return false;
            scan(batch, leader);
        }
        batch_mark_changed(batch);
    }
    return true;
}

void followers_rewind(struct batch *batch)
{
    batch->following = (struct following){batch->following.open};
    followers_each (follower, batch)
        if (!follows_one_trial(follower, batch))
            conclude_again(follower);
}

static void withdraw_if_waiting(struct batch *batch, int64_t number)
{
    struct job *job = job_open(batch, number);
    if (job->has_row && job_state_in(job->record.state, JOB_STATES_WAITING)) {
        store_write_values(batch->owner->store, batch->record.id, number, NULL);
        job_evict(job);
        batch_mark_changed(batch);
    }
    job_close(job);
}

void followers_withdraw(const struct job *retried)
{
    struct batch *own = retried->batch;
    int64_t number = retried->record.id.number;
    /* Without the leader, what a job has stored is all that is left of its trial. */
    if (batch_leader(own))
        store_write_values(own->owner->store, own->record.id, number, NULL);
    followers_each (batch, own)
        if (followed_number(batch, own, number) == number)
            withdraw_if_waiting(batch, follows_one_trial(batch, own) ? 1 : number);
}

uint64_t follower_place(const struct batch *batch)
{
    uint64_t place = 0;
    while ((batch = map_get(&batch->owner->batches, batch->base.request.after_each.batch)))
        if (batch->counts[JOB_QUEUED] > 0)
            place = job_id_key((struct job_id){batch->record.id});
    return place;
}
