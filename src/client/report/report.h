/* The results of a job or batch as one self-contained HTML page. */
#pragma once

#include "client/results.h"

/* Appends the page to `page`. The caller frees the buffer, even on failure. */
int client_report(struct berth *client, const char *id, struct ranking ranking, struct buffer *page,
                  struct error *err);
