/* The NAME=VALUE items of a spec. */
#pragma once

#include "sim/spec.h"

struct setting {
    const char *name;
    bool per_card; /* the value starts with an index or "all" */
    /* Consumes the rest of the value. `card` is NULL unless the setting is for one. */
    bool (*apply)(struct spec *spec, struct card *card, const char **value);
    const char *example;
};

/* A NULL name ends the table. */
extern const struct setting settings[];
