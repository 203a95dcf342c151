/* The data of a report, for one batch or single job, as a series of updates. */
#pragma once

#include "client/results.h"

struct live_sweep;

/* It borrows the client and the query. The query has one id, and no conditions. */
struct live_sweep *live_sweep_create(struct berth *client, const struct results_query *query,
                                     struct error *err);
void live_sweep_destroy(struct live_sweep *sweep);

/*
 * Returns the members of report_data(), but only those "trials" and "settings" that have changed
 * since the last call. They are in no order, and have a "rank" to sort by and no curves. If there
 * is a "layout", it has the members of layout_describe(), and the rows replace all earlier ones.
 */
json_t *live_sweep_update(struct live_sweep *sweep, struct error *err);
