/* Whether systemd's login manager would end a user's jobs when they log out. */
#pragma once

#include <stdbool.h>

/* `root` is put before every path, and is "" outside tests. */
bool logout_kills_jobs(const char *root, const char *user);
