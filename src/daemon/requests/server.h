/*
 * Serves libberth on the daemon's socket. Each request is {"op", "protocol", ...} and gets one
 * reply, which is {"error", "refused"} on failure. "status" and "stop" are answered whatever their
 * protocol, so that any release of berth can replace any daemon.
 */
#pragma once

#include "daemon/requests/client.h"

/* Set the first four members before calling this. */
void server_init(struct server *server, int listener);

/* Tries again the requests that wait for a sample. */
void server_retry_deferred(struct server *server);

/* Tells the clients that this iteration's work was not stored, and whether the cause may pass. */
void server_abort(struct server *server, const struct error *err, bool outage);
