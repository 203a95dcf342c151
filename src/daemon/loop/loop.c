#include "daemon/loop/loop.h"

#include "base/alloc.h"

void loop_post(struct loop *loop, struct event event)
{
    APPEND(loop->events, loop->event_count) = event;
}

bool loop_take_event(struct loop *loop, struct event *event)
{
    if (loop->events_taken == loop->event_count) {
        loop->events_taken = loop->event_count = 0;
        return false;
    }
    *event = loop->events[loop->events_taken++];
    return true;
}

void loop_wake(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)events;
    ev_timer_stop(ev, timer);
}
