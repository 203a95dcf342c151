/* A batch's results as one HTML page that needs nothing else. */
#pragma once

#include "cli/ranking.h"

/* `subject` is client_show()'s view, with "simulated" added; `gpus` is client_gpus()'s list. */
int report_write(struct buffer *page, const json_t *subject, const struct results *results,
                 const json_t *gpus, struct error *err);
