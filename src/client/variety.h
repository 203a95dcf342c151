/* Finds which parameters differ among some jobs or groups, without keeping those. */
#pragma once

#include "base/json.h"

/* A zeroed one is empty. */
struct variety {
    json_t *names; /* This maps each parameter, in order of appearance, to whether it differs. */
    json_t *first; /* the first row's parameters */
    size_t rows;
};

void variety_add(struct variety *variety, const json_t *row);
void variety_free(struct variety *variety);

/* Returns whether a parameter differs among the rows. All those of a single row do. */
bool variety_varies(const struct variety *variety, const char *name);

/* Returns whether a row has a new parameter, or a new value of one that has not differed. */
bool variety_is_news(const struct variety *variety, const json_t *row);
