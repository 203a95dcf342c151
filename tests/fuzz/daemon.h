/*
 * A daemon that runs in this process, on a scratch store and with two GPUs. It starts no job, hook
 * or relay, and signals no process.
 */
#pragma once

#include "base/channel.h"

/* Takes over the request, which must be answered. Only a watch may wait, and that gives NULL. */
json_t *daemon_ask(json_t *request);

/* Replaces each # by the id of the latest batch. The caller frees the result. */
char *daemon_fill_in(const char *line);

/* Makes a request of a line after daemon_fill_in(), unless it is not JSON, and drops the answer. */
void daemon_tell(const char *line);

/* Runs one iteration for a client that has waited since this steady time, unless that is a hang. */
void daemon_work(double waiting_since);

/* Has the daemon do all that it can without waiting. */
void daemon_settle(void);

/* Returns the relay's end of its channel, or NULL if the daemon has started no relay. */
struct channel *daemon_relay(void);

/* Removes every batch and ends any pause, after which the daemon must hold nothing. */
void daemon_tidy(void);
