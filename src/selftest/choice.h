/* Which GPUs are idle. */
#pragma once

#include "base/json.h"

/*
 * Takes client_gpus()'s answer. Gives each GPU that must be left alone a member "spared" with the
 * reason, and fails with one message if that is all of them.
 */
int choose_gpus(json_t *machine, struct error *err);
