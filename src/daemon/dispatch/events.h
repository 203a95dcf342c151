/* Draws the consequences of changes, so that both are stored in the same commit. */
#pragma once

#include "daemon/dispatch/dispatcher.h"

/* Empties the loop's queue of events. */
void dispatcher_handle_events(struct dispatcher *dispatcher);

/* Handles the events, and then settles the batches that have changed. */
void dispatcher_settle(struct dispatcher *dispatcher);
