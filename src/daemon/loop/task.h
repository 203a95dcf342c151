/*
 * Work that is too long for one iteration is done in slices, one in each iteration, so that the
 * daemon goes on answering. Every slice is committed, and may be the last before the daemon is
 * killed. It must therefore leave the store in a state that makes sense by itself.
 */
#pragma once

#include "base/json_parser.h"
#include "daemon/loop/loop.h"

/* A few milliseconds of work. */
struct slice {
    double steady_end, cpu_end;
};

struct slice slice_begin(void);

/* A longer slice, for work that is costly to split, such as a page of a reply. */
struct slice slice_begin_long(void);

/* Ask before each small step. NULL is a slice that never ends. */
bool slice_has_time(const struct slice *slice);

/* Returns true once the parser is done. */
bool parse_in_slice(struct json_parser *parser, const struct slice *slice);

struct task {
    struct loop *loop;
    void *owner;
    bool (*work)(void *owner, const struct slice *slice); /* It returns true once it has no more. */
    void (*on_done)(void *owner);                         /* It may be NULL, or free the task. */
    ev_timer timer;
    bool active;
};

/*
 * Set the first four members, and zero the rest. Neither of these does anything if the task is
 * active. The first does a slice at once, and the second begins in the next iteration.
 */
void task_run(struct task *task);
void task_start(struct task *task);

/* Drops the rest of the work, and does not call `on_done`. The work itself must not call this. */
void task_stop(struct task *task);
