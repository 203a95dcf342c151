#include "daemon/jobs/followers.h"

#include "base/alloc.h"

/* A follower looks at this many trials in one iteration, and only if fewer of its jobs are ready.
 */
enum { SLICE = 250 };

#define followers_each(each, leader)                                                               \
    list_each (each, &(leader)->owner->followers, struct batch, follower_link)                     \
        if ((each)->request.after_each.batch == (leader)->record.id)

static bool follows_one_trial(const struct batch *batch, const struct batch *leader)
{
    return batch->request.after_each.number || leader->record.lone;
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

void followers_notify(struct batch *leader)
{
    followers_each(batch, leader)
    {
        batch_mark_changed(batch);
        if (follows_one_trial(batch, leader)) {
            examine(batch, leader, 1);
            continue;
        }
        batch_truncate(batch, leader->record.size);
        for (size_t i = 0; i < leader->ended_count; i++)
            if (leader->ended[i] <= batch->record.size)
                examine(batch, leader, leader->ended[i]);
    }
}

/* Looks at up to `limit` more of the leader's trials that have ended. */
static void scan(struct batch *batch, struct batch *leader, int64_t limit)
{
    struct following *following = &batch->following;
    if (leader && follows_one_trial(batch, leader))
        examine(batch, leader, 1);
    following->caught_up = !leader || follows_one_trial(batch, leader);
    while (!following->caught_up && limit-- > 0) {
        struct job_id from = {leader->record.id, following->examined + 1};
        int64_t next = store_next_job(batch->owner->store, from, JOB_STATES_FINAL);
        following->caught_up = next < 0 || next > batch->record.size;
        if (!following->caught_up)
            examine(batch, leader, following->examined = next);
    }
}

/* Any job that still waits follows a trial that never began, and was cancelled with its batch. */
static void conclude(struct batch *batch)
{
    struct batch *leader = batch_leader(batch);
    struct job_id next = {batch->record.id, 0};
    batch->following.concluded = true;
    for (; (next.number = store_next_job(batch->owner->store, next, JOB_STATES_WAITING)) >= 0;
         next.number++)
        examine(batch, leader, next.number);
    batch_apply_to_rowless(batch, ON_DEPENDENCY_FAILED);
}

/* A leader that has been settled as finished has told its followers of every trial. */
static bool leader_has_finished(const struct batch *batch)
{
    const struct batch *leader = map_get(&batch->owner->batches, batch->request.after_each.batch);
    return !leader ||
           (batch_is_finished(leader) && leader->record.finished != 0 && leader->ended_count == 0);
}

void follower_advance(struct batch *batch)
{
    struct following *following = &batch->following;
    if (batch->kind != BATCH_EACH || batch_is_finished(batch))
        return;
    if (!following->caught_up && batch->queued.count < SLICE)
        scan(batch, batch_leader(batch), SLICE);
    if (!following->caught_up && batch->queued.count < SLICE)
        ev_timer_start(batch->owner->loop->ev, &batch->owner->follow_timer);
    if (following->caught_up && !following->concluded && leader_has_finished(batch))
        conclude(batch);
}

void followers_detach(struct batch *leader)
{
    followers_each(batch, leader)
    {
        if (!batch->following.caught_up && !batch_is_finished(batch))
            scan(batch, leader, INT64_MAX);
        batch_mark_changed(batch);
    }
}

void follower_prepare_retry(struct batch *batch, int64_t number, unsigned states)
{
    struct store *store = batch->owner->store;
    struct job_id next = {batch->record.id, number};
    batch->following = (struct following){0};
    if (!batch_leader(batch))
        return; /* What its jobs have stored is all that is left of their trials. */
    for (; (next.number = store_next_job(store, next, states & JOB_STATES_FINAL)) >= 0 &&
           (!number || next.number == number);
         next.number++)
        store_write_values(store, next.batch, next.number, NULL);
}

uint64_t follower_place(const struct batch *batch)
{
    uint64_t place = 0;
    while ((batch = map_get(&batch->owner->batches, batch->request.after_each.batch)))
        if (batch->counts[JOB_QUEUED] > 0)
            place = job_id_key((struct job_id){batch->record.id});
    return place;
}
