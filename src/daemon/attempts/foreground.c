#include "daemon/attempts/foreground.h"

/* We are not told when a process that is not our child continues. */
#define STOPPED_POLL_SECONDS 0.25

void foreground_add(struct attempts *attempts, struct keeper_link *keeper)
{
    map_put(&attempts->foreground_keepers, keeper->tag, keeper);
}

void foreground_connect(struct attempts *attempts, const struct batch *batch,
                        const struct keeper_identity *identity)
{
    struct keeper_link *keeper = keeper_contact(attempts->keepers, identity, true);
    bool reached = keeper_wait(keeper, job_id_key((struct job_id){batch->record.id}));
    foreground_add(attempts, keeper);
    if (!reached)
        attempts_drop_keeper(attempts, keeper);
}

static struct keeper_link *foreground_keeper(const struct attempts *attempts, struct job_id id)
{
    return map_get(&attempts->foreground_keepers, job_id_key(id));
}

struct batch *foreground_batch(const struct attempts *attempts, const struct keeper_link *keeper)
{
    struct job_id id = job_id_of_key(keeper->tag);
    return foreground_keeper(attempts, id) == keeper ? batch_open(attempts->jobs, id.batch) : NULL;
}

static bool is_stopped(const struct keeper_link *keeper)
{
    struct process process;
    return process_read(keeper->pid, &process) == 0 && process.stopped;
}

static void poll_stopped(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)events;
    struct attempts *attempts = timer->data;
    bool any = false;
    list_each (keeper, &attempts->keepers->waiting, struct keeper_link, link) {
        struct batch *batch = keeper->stopped ? foreground_batch(attempts, keeper) : NULL;
        if (!batch)
            continue;
        keeper->stopped = is_stopped(keeper);
        any |= keeper->stopped;
        if (!keeper->stopped)
            batch_set_suspended(batch, false);
    }
    if (!any)
        ev_timer_stop(ev, timer);
    /* Each refusal ended a try at starting a job, and an iteration makes only a few. */
    loop_set_reschedule(attempts->loop, true);
}

struct keeper_link *foreground_acquire(struct attempts *attempts, struct batch *batch)
{
    struct keeper_link *keeper = foreground_keeper(attempts, (struct job_id){batch->record.id});
    if (!keeper || keepers_check_storage(attempts->keepers, NULL) < 0)
        return NULL;
    if (!(keeper->stopped = is_stopped(keeper)))
        return keeper;
    batch_set_suspended(batch, true);
    ev_timer *timer = &attempts->stopped_timer;
    if (!ev_is_active(timer)) {
        ev_timer_init(timer, poll_stopped, 0, STOPPED_POLL_SECONDS);
        timer->data = attempts;
        ev_timer_start(attempts->loop->ev, timer);
    }
    return NULL;
}

void foreground_release(struct attempts *attempts, struct job_id id, const char *text)
{
    struct keeper_link *keeper = foreground_keeper(attempts, id);
    if (!keeper)
        return;
    map_remove(&attempts->foreground_keepers, keeper->tag);
    keeper_release(keeper, text);
}

void attempts_drop_keeper(struct attempts *attempts, struct keeper_link *keeper)
{
    struct batch *batch = foreground_batch(attempts, keeper);
    if (batch) {
        map_remove(&attempts->foreground_keepers, keeper->tag);
        batch_apply(batch, ON_CANCEL);
    }
    keeper_destroy(keeper);
}
