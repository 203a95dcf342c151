#include "daemon/jobs/followers.h"

#include "base/alloc.h"

/* A follower looks at so many trials in an iteration, and only if fewer of its jobs are ready. */
enum { SLICE = 250 };

#define followers_each(each, leader)                                                               \
    list_each (each, followers_of(leader), struct batch, follower_link)

static const struct list *followers_of(const struct batch *leader)
{
    static const struct list none;
    const struct list *followers = map_get(&leader->owner->followers, leader->record.id);
    return followers ? followers : &none;
}

static void on_timer(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)ev, (void)events;
    batch_mark_changed(timer->data);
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
    ev_timer_init(&batch->following.timer, on_timer, 0, 0);
    batch->following.timer.data = batch;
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
    ev_timer_stop(batch->owner->loop->ev, &batch->following.timer);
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
    return leader->record.lone || number > leader->record.size || has_ended_in_bulk(leader);
}

/* A search may have reached its target, or have been given another --max-trials. */
static void match_size(struct batch *batch, const struct batch *leader)
{
    if (leader->record.size > batch->record.size && !batch_is_finished(batch)) {
        batch_extend(batch, leader->record.size);
        batch->following.concluded = false;
    }
    batch_truncate(batch, leader->record.size);
}

void followers_notify(struct batch *leader)
{
    followers_each (batch, leader) {
        if (follows_one_trial(batch, leader)) {
            if (may_have_ended(leader, batch->base.request.after_each.number))
                examine(batch, leader, 1);
            continue;
        }
        batch_mark_changed(batch);
        match_size(batch, leader);
        for (size_t i = 0; i < leader->ended_count; i++)
            if (leader->ended[i] <= batch->record.size)
                examine(batch, leader, leader->ended[i]);
    }
}

/* Looks at up to `limit` more of the leader's trials that have ended. */
static void scan(struct batch *batch, struct batch *leader, int64_t limit)
{
    struct following *following = &batch->following;
    following->caught_up = !leader || follows_one_trial(batch, leader);
    if (!following->caught_up) {
        batch_truncate(batch, leader->record.size);
    } else if (leader) {
        examine(batch, leader, 1);
        following->concluded = true;
    }
    while (!following->caught_up && limit-- > 0) {
        struct job_id from = {leader->record.id, following->examined + 1};
        int64_t next = store_next_job(batch->owner->store, from, JOB_STATES_FINAL);
        following->caught_up = next < 0 || next > batch->record.size;
        if (!following->caught_up)
            examine(batch, leader, following->examined = next);
    }
}

/* Fails the jobs of trials that ended in bulk. Those of unfinished trials first get rows. */
static void conclude(struct batch *batch)
{
    struct store *store = batch->owner->store;
    struct batch *leader = batch_leader(batch);
    struct job_id next = {batch->base.request.after_each.batch, 0};
    batch->following.concluded = true;
    for (; leader && (next.number = store_next_job(store, next, JOB_STATES_UNFINISHED)) >= 0 &&
           next.number <= batch->record.size;
         next.number++) {
        struct job *job = job_open(batch, next.number);
        if (!job->has_row)
            job_admit(job);
        job_close(job);
    }
    next = (struct job_id){batch->record.id, 0};
    for (; (next.number = store_next_job(store, next, JOB_STATES_WAITING)) >= 0; next.number++)
        examine(batch, leader, next.number);
    batch_apply_to_rowless(batch, ON_DEPENDENCY_FAILED);
}

/* A leader that is not in memory has finished. One that is may have ends still to tell. */
static bool may_conclude(const struct batch *batch)
{
    const struct batch *leader =
        map_get(&batch->owner->batches, batch->base.request.after_each.batch);
    return !leader ||
           (leader->ended_count == 0 && (batch_is_finished(leader) || has_ended_in_bulk(leader)));
}

void follower_advance(struct batch *batch)
{
    struct following *following = &batch->following;
    if (batch->kind != BATCH_EACH || batch_is_finished(batch))
        return;
    if (!following->open)
        follower_open(batch);
    if (!following->caught_up && batch_count_resident_queued(batch) < SLICE)
        scan(batch, batch_leader(batch), SLICE);
    if (!following->caught_up && batch_count_resident_queued(batch) < SLICE)
        ev_timer_start(batch->owner->loop->ev, &following->timer);
    if (following->caught_up && !following->concluded && may_conclude(batch))
        conclude(batch);
}

void followers_detach(struct batch *leader)
{
    followers_each (batch, leader) {
        if (!batch->following.caught_up)
            scan(batch, leader, INT64_MAX);
        batch_mark_changed(batch);
    }
}

static void withdraw_if_unfinished(struct batch *batch, struct batch *leader, int64_t number)
{
    int64_t trial = followed_number(batch, leader, number), counts[JOB_STATE_COUNT];
    batch_count(leader, trial, counts);
    if (job_count_in(counts, JOB_STATES_UNFINISHED) == 0)
        return;
    store_write_values(batch->owner->store, batch->record.id, number, NULL);
    job_withdraw(batch, number);
}

void followers_withdraw(struct batch *leader, int64_t number)
{
    followers_each (batch, leader) {
        bool all = !number || follows_one_trial(batch, leader);
        struct job_id next = {batch->record.id, all ? 0 : number};
        for (; (next.number = store_next_job(batch->owner->store, next, JOB_STATES_WAITING)) >= 0 &&
               (all || next.number == number);
             next.number++)
            withdraw_if_unfinished(batch, leader, next.number);
        batch->following.concluded = follows_one_trial(batch, leader);
    }
}

static void forget_trial(struct job *job, void *unused)
{
    (void)unused;
    store_write_values(job->batch->owner->store, job->record.id.batch, job->record.id.number, NULL);
}

void follower_prepare_retry(struct batch *batch, struct selection selection)
{
    follower_close(batch);
    selection.states &= JOB_STATES_FINAL;
    /* Without the leader, what its jobs have stored is all that is left of their trials. */
    if (batch_leader(batch))
        selection_each(batch, selection, forget_trial, NULL);
}

uint64_t follower_place(const struct batch *batch)
{
    uint64_t place = 0;
    while ((batch = map_get(&batch->owner->batches, batch->base.request.after_each.batch)))
        if (batch->counts[JOB_QUEUED] > 0)
            place = job_id_key((struct job_id){batch->record.id});
    return place;
}
