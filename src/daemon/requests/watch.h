/* Keeps informed those who wait for a job. Call both at the end of an iteration. */
#pragma once

#include "daemon/requests/client.h"

/* Answers each "watch" request that is due. */
void notify_watchers(struct server *server);

/* Tells each waiting `berth run` why it waits, or why its job will never start. */
void notify_foreground(struct attempts *attempts);
