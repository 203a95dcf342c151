/*
 * A context's unfinished kernels, and the time that they take. Callers must hold the library's
 * lock, and release it to sleep.
 *
 * Sharing slows a program as a whole, but the driver can hold it up only while it waits. So the
 * kernels are stretched by enough to pay for the idle time before them too. To wait, take some of
 * the work, sleep until the end of each turn while there is one, and call work_queue_wake().
 *
 * The queue's times are those of a program that never oversleeps: they lag the real clock by as
 * much as the last wait woke late. A loaded host thus neither slows programs nor idles the GPU.
 */
#pragma once

#include "sim/gpu_time.h"

/* A process sleeps for at most this long before it looks at the other sharers again. */
#define TURN (4 * MILLISECOND)

/* It is valid when it is all zeros. Work is in nanoseconds on an idle GPU. */
struct work_queue {
    int64_t queued;    /* the work that no wait has taken */
    double pending;    /* how many kernels that is */
    int64_t queued_at; /* when the first of it was launched */
    int64_t taken;     /* the work that a wait has taken, and that has had no turn yet */
    double taken_load; /* that work, as a fraction of itself and the idle time before it */
    int64_t clock;     /* the end of the last turn */
    int64_t lag;

    struct sharer sharer;
    double recent_work, recent_idle, longest_idle; /* these fade as the program goes on */

    double noise;      /* from -1 to 1 */
    double noise_left; /* how much more progress it lasts for */
    unsigned seed;
};

void work_queue_add(struct work_queue *queue, uint64_t work);

/* Takes up to `most` of the queued work. */
void work_queue_take(struct work_queue *queue, int64_t most);

/*
 * Returns how much work an idle GPU would have had time for since the last wait, or 0 if that is
 * only a turn or two. Waiting for so much work takes no time on an idle GPU. If the queue is
 * full, it returns enough to make room for a kernel.
 */
int64_t work_queue_due(const struct work_queue *queue);

/* Runs a turn of the taken work. Returns the time at which it ends, or 0 if none is left. */
int64_t work_queue_turn(struct work_queue *queue, struct unit unit);

/* Ends a wait. `began` is what work_queue_now() gave at its start. */
void work_queue_wake(struct work_queue *queue, int64_t began);

int64_t work_queue_now(const struct work_queue *queue);

/* Returns when the work launched so far would end on a GPU that nothing shares. */
int64_t work_queue_end(const struct work_queue *queue);
