/* Which GPUs are idle. */
#pragma once

#include "client/client.h"

/*
 * Takes the client's answer to client_gpus(). Gives each GPU that must be left alone a member
 * "spared" with the reason, and fails with one message if that is all of them.
 */
int choose_gpus(struct berth *client, json_t *machine, struct error *err);
