/* Finds out whether systemd's login manager would kill a user's jobs at logout. */
#pragma once

#include <stdbool.h>

/* `root` is a prefix for every path. It is "" outside tests. */
bool logout_kills_jobs(const char *root, const char *user);
