/* Shows the best setting of a sweep with --optimize or --rank-by. */
#pragma once

#include <stdio.h>

#include "client/client.h"

/* Describes a batch's "best", as in "loss 0.25 in 17.3 (lr=0.1)". The caller frees the text. */
char *describe_best(const json_t *best);

/* Prints the best setting, and last of all its command. Other batches print nothing. */
void print_best(struct berth *client, const char *id, FILE *out);
