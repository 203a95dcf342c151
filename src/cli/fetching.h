/* What `berth fetch` does on the machine where the user types, with or without --remote. */
#pragma once

#include "cli/command.h"
#include "client/fetch/fetch.h"

struct receiver receiver_for(const struct invocation *invocation);

/* Prints what has come, and frees the receiver. `code` and the result are exit codes, or -1. */
int finish_fetch(const struct invocation *invocation, struct receiver *receiver, int code,
                 struct error *err);
