/* The start of `berth view`: its port, and the browser on the user's own machine. */
#pragma once

#include "cli/command.h"

/* Reads --port. It leaves `port` unchanged if that was not given. */
int view_port(const struct invocation *invocation, int64_t *port, struct error *err);

/* Fails with a message if loopback's `port` cannot be listened on now. */
int view_check_port(int port, struct error *err);

/*
 * Every user can read a program's arguments, so the browser is given a private file that leads to
 * the address. A browser that cannot be started is only mentioned, as the user has the address.
 */
void browser_open(const struct home *home, const char *address);

/* Removes that file, if there is one. */
void browser_forget(const struct home *home);
