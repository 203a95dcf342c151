/*
 * An outage, such as a full disk, must not stop the queue for good. So a daemon that meets one
 * replaces itself with `berthd --standby N`, which sleeps and then tries for the Nth time to start.
 * A standby holds neither the store nor the socket, so a client may start a daemon first.
 */
#pragma once

#include "model/home.h"

/* Each try sleeps twice as long as the one before, up to this one. */
enum { STANDBY_LONG_SLEEP = 5 };

/* Returns N, or 0 if these are not a standby's arguments. */
int standby_tries(char *const argv[]);

/* Returns only if the program cannot be run. */
void standby_exec(int tries);

/*
 * Sleeps, and returns whether a daemon is still wanted. Only one process stands by for each store.
 * `home` is NULL if it could not be located.
 */
bool standby_sleep(const struct home *home, int tries);
