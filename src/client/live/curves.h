/* The curves of the trials that a live page is drawing. It never needs those of all. */
#pragma once

#include "client/client.h"

/*
 * Returns an array for each id, with a curve for each metric, as describe_curve() gives it. The
 * metrics are named as the page knows them. A job that has been removed has empty curves.
 */
json_t *live_curves(struct berth *client, const struct strings *ids, const struct strings *metrics);
