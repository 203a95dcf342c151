/*
 * The data from which the report's scripts draw. All text in it has its control characters escaped.
 */
#pragma once

#include "client/results.h"

/*
 * `best` is the view of the best trial, if a metric ranks them, and `machine` is the answer of
 * client_gpus(). The results need DETAIL_HISTORY. The caller releases the data.
 */
json_t *report_data(const struct results *results, const json_t *best, const json_t *machine);
