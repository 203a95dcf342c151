/*
 * The data from which the report's scripts draw. All text in it has its control characters escaped.
 */
#pragma once

#include "client/results.h"

/* `machine` is the answer of client_gpus(). The caller releases the result. */
json_t *report_data(const struct results *results, const struct results_query *query,
                    const json_t *machine);
