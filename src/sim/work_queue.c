#include "sim/work_queue.h"

#include <stdlib.h>
#include <sys/param.h>

#define MAX_LAG (100 * MILLISECOND)

/* A longer gap between kernels, such as loading data, is no part of a step and is never slowed. */
#define LONGEST_IDLE (250 * MILLISECOND)

/* A program's load is its average over about this much of its own progress. */
#define LOAD_MEMORY (100.0 * MILLISECOND)

/* A sharer counts for this many of its longest recent gaps after a turn, and a margin. */
#define STAY_GAPS 1.5
#define STAY_MARGIN (30 * MILLISECOND)

/* A real driver blocks a launch when about this many are pending. */
#define MOST_PENDING 1024

#define DUE_INTERVAL (2 * TURN)
#define NOISE_INTERVAL (250 * MILLISECOND)

/* Noise can shorten only the kernels, and leaves at least this fraction of them. */
#define LEAST_STRETCH 0.01

/* A longer kernel never ends in practice, and sums of such lengths could overflow. */
#define MAX_QUEUED (INT64_MAX / 4)

int64_t work_queue_now(const struct work_queue *queue)
{
    return monotonic_now() - queue->lag;
}

int64_t work_queue_end(const struct work_queue *queue)
{
    int64_t end = MAX(queue->queued_at, queue->clock + queue->taken) + queue->queued;
    return MAX(end, work_queue_now(queue));
}

void work_queue_add(struct work_queue *queue, uint64_t work)
{
    if (work && !queue->queued)
        queue->queued_at = work_queue_now(queue);
    queue->queued += MIN(work, (uint64_t)(MAX_QUEUED - queue->queued));
    queue->pending += work > 0;
}

/* Until a program has gone round its loop once, assume that its steps are long. */
static void guess_load(struct work_queue *queue)
{
    queue->recent_work = queue->recent_idle = 0;
    queue->sharer.load = MIN(queue->queued / LOAD_MEMORY, 1);
}

static void measure_load(struct work_queue *queue, int64_t work, int64_t idle)
{
    double kept = LOAD_MEMORY / (LOAD_MEMORY + work + idle);
    queue->recent_work = queue->recent_work * kept + work;
    queue->recent_idle = queue->recent_idle * kept + idle;
    queue->longest_idle = MAX(queue->longest_idle * kept, idle);
    queue->sharer.load = queue->recent_work / (queue->recent_work + queue->recent_idle);
}

void work_queue_take(struct work_queue *queue, int64_t most)
{
    int64_t work = MIN(queue->queued, most);
    if (work <= 0)
        return;
    if (!queue->sharer.since)
        queue->seed = queue->sharer.since = monotonic_now();

    /* Kernels run while the host goes on. If they would be over by now, the rest was idle time. */
    int64_t start = MAX(queue->queued_at, work_queue_now(queue) - queue->queued);
    int64_t idle = MAX(start - queue->clock, 0);
    queue->clock += idle;
    if (idle > LONGEST_IDLE) {
        idle = 0;
        guess_load(queue);
    } else {
        measure_load(queue, work, idle);
    }

    /* Another thread's wait may have some work left. */
    double span = (queue->taken ? queue->taken / queue->taken_load : 0) + work + idle;
    queue->pending *= 1 - (double)work / queue->queued;
    queue->queued -= work;
    queue->taken += work;
    queue->taken_load = queue->taken / span;
}

int64_t work_queue_due(const struct work_queue *queue)
{
    int64_t due = queue->queued ? work_queue_now(queue) - MAX(queue->queued_at, queue->clock) : 0;
    if (queue->pending >= MOST_PENDING)
        return MAX(MAX(due, TURN), (int64_t)(queue->queued / queue->pending));
    return due < DUE_INTERVAL ? 0 : due;
}

/* The noise has the same range in both directions, so that it changes no average. */
static double add_noise(struct work_queue *queue, double slowdown)
{
    if (queue->noise_left <= 0) {
        queue->noise = 2.0 * rand_r(&queue->seed) / RAND_MAX - 1;
        queue->noise_left = NOISE_INTERVAL;
    }
    double room = slowdown - 1 + queue->taken_load * (1 - LEAST_STRETCH);
    return slowdown + queue->noise * MIN(slowdown * sim_state.noise_percent / 100, room);
}

int64_t work_queue_turn(struct work_queue *queue, struct unit unit)
{
    if (!queue->taken)
        return 0;
    double slowdown = add_noise(queue, unit_slowdown(unit, queue->sharer));
    double stretch = 1 + (slowdown - 1) / queue->taken_load;
    int64_t work = MIN(queue->taken, MAX((int64_t)(TURN / stretch), 1)), start = queue->clock;
    queue->taken -= work;
    queue->noise_left -= work / queue->taken_load;
    queue->clock += (int64_t)(work * stretch);

    /* However much a program is slowed, it keeps the GPU as busy as it would alone. */
    unit_mark_busy(unit, start, queue->clock, MIN(slowdown / stretch, 1));
    int64_t stay = (int64_t)(STAY_GAPS * queue->longest_idle) + STAY_MARGIN;
    unit_join(unit, queue->sharer, MAX(queue->clock, monotonic_now()) + stay);
    return queue->clock;
}

void work_queue_wake(struct work_queue *queue, int64_t began)
{
    int64_t lag = monotonic_now() - MAX(queue->clock, began);
    queue->lag = MAX(MIN(lag, MAX_LAG), 0);
}
