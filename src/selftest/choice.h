/* Chooses the GPUs that are idle enough to test. */
#pragma once

#include "client/client.h"

/*
 * `machine` is the answer from client_gpus(). Each GPU that must not be tested gets a member
 * "spared" that gives the reason. It fails if no GPU can be tested.
 */
int choose_gpus(struct berth *client, json_t *machine, struct error *err);
