/* What runs teach: their lengths, sizes for auto jobs, and which trials have finished. */
#pragma once

#include "daemon/run.h"

/* An auto batch shares a family with every other of its command, first read from the history. */
void learning_join(struct daemon *daemon, struct batch *batch);
void learning_leave(struct daemon *daemon, struct batch *batch);

struct forecast learning_forecast(struct daemon *daemon, struct job *job);

/* Tells the family of an auto run that goes on, and of any run that has ended in `state`. */
void learning_observe(struct daemon *daemon, struct run *run);
void learning_conclude(struct daemon *daemon, struct run *run, enum job_state state, uint64_t peak);

/* The indices, rising, of the trials that an earlier sweep of the command finished. */
json_t *learning_finished_trials(struct daemon *daemon, const struct trials *trials,
                                 const char *origin);
