/* Finds the scalars in one of TensorBoard's Event messages. */
#pragma once

#include "logfiles/sink.h"
#include "logfiles/window.h"

/* Returns how many scalars the event has, and reports them unless `sink` is NULL. */
size_t event_scalars(struct window *window, struct span event, const struct sink *sink);
