/* The callbacks for struct keepers. Their `user` is the struct attempts. */
#pragma once

#include "daemon/attempts/attempt.h"

void attempts_on_message(void *user, struct keeper_link *keeper, json_t *message);
void attempts_on_close(void *user, struct keeper_link *keeper);
