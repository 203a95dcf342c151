/* The event loop, and what one iteration of it has gathered so far. See daemon/daemon.h. */
#pragma once

#include <ev.h>

#include "base/list.h"
#include "model/job.h"
#include "sched/size_model.h"
#include "sched/speed_model.h"

/*
 * An event tells dispatch/ of a change that a lower folder has made, so that it can draw the
 * consequences before the change is committed. An event holds ids and copies, and never points to
 * a job, because the job may be freed before the event is handled.
 */
struct event {
    enum {
        EVENT_ATTEMPT_ENDED,
        EVENT_RUNGS_REACHED, /* An attempt has new values for --stop-early. */
        EVENT_MEMORY_WANTED, /* An auto attempt waits for its lease to grow. */
        EVENT_HOOK_DUE,      /* A batch with --on-end has finished or halted. */
        EVENT_BATCH_CLOSED,  /* A finished batch has been dropped from memory. */
    } kind;
    struct job_id job;
    union {
        struct attempt_summary {
            enum job_state state;           /* The attempt's result, before any retry. */
            struct measurement measurement; /* Only for auto. It lacks the job's parameters. */
            bool was_auto, optional_workspace, has_duration;
            struct speed_record duration;
        } ended;
        struct {
            json_t *values; /* The handler frees this. */
            size_t first;   /* The rung of the first value. */
        } rungs;
    };
};

struct loop {
    struct ev_loop *ev;
    struct list unsent; /* The peers that have messages to send after the commit. */
    struct event *events;
    size_t event_count, events_taken;
    bool reschedule; /* Something has changed that may let a job start or grow. */
    bool stopping;   /* The daemon exits at the end of this iteration. */
    bool replaced;   /* It does so because berth was upgraded. */
};

void loop_post(struct loop *loop, struct event event);

/* Takes the oldest event. Returns false if there is none. */
bool loop_take_event(struct loop *loop, struct event *event);

static inline void loop_set_reschedule(struct loop *loop, bool reschedule)
{
    loop->reschedule = reschedule;
}

static inline void loop_stop(struct loop *loop, bool replaced)
{
    loop->stopping = true;
    loop->replaced |= replaced;
}

/* The callback for a timer whose only purpose is to cause an iteration. */
void loop_wake(struct ev_loop *ev, ev_timer *timer, int events);
