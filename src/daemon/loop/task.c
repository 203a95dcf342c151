#include "daemon/loop/task.h"

#include <time.h>

#include "base/clock.h"

/* A request takes several iterations to answer, and each may have a slice of several tasks. */
#define SLICE_SECONDS 0.005
#define LONG_SLICE_SECONDS 0.025

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static struct slice slice_of(double seconds)
{
    return (struct slice){clock_steady() + seconds, cpu_seconds() + seconds};
}

struct slice slice_begin(void)
{
    return slice_of(SLICE_SECONDS);
}

struct slice slice_begin_long(void)
{
    return slice_of(LONG_SLICE_SECONDS);
}

/* CPU time counts, so that a busy machine does not split short work. It is slower to read. */
bool slice_has_time(const struct slice *slice)
{
    return !slice || clock_steady() < slice->steady_end || cpu_seconds() < slice->cpu_end;
}

bool parse_in_slice(struct json_parser *parser, const struct slice *slice)
{
    while (!json_parser_advance(parser))
        if (!slice_has_time(slice))
            return false;
    return true;
}

static void on_next_iteration(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)ev, (void)events;
    struct task *task = timer->data;
    task->active = false;
    task_run(task);
}

void task_start(struct task *task)
{
    if (task->active)
        return;
    task->active = true;
    ev_timer_init(&task->timer, on_next_iteration, 0, 0);
    task->timer.data = task;
    ev_timer_start(task->loop->ev, &task->timer);
}

void task_run(struct task *task)
{
    if (task->active)
        return;
    struct slice slice = slice_begin();
    task->active = true;
    bool done = task->work(task->owner, &slice);
    task->active = false;
    if (!done)
        task_start(task);
    else if (task->on_done)
        task->on_done(task->owner);
}

void task_stop(struct task *task)
{
    if (task->active)
        ev_timer_stop(task->loop->ev, &task->timer);
    task->active = false;
}
