/* Typed values as text. Stored sweeps depend on these spellings, so they must never change. */
#pragma once

#include <float.h>

#include "base/json.h"

/* jansson holds no infinity, so the largest real stands for it. */
#define LITERAL_INFINITY DBL_MAX

enum notation {
    AS_PYTHON, /* What repr() gives. */
    AS_JSON,   /* What json.dumps() gives. */
    AS_YAML,   /* One line that PyYAML reads back. It is not JSON: 1e-05 would be text. */
};

char *literal_text(const json_t *value, enum notation notation);

/* Returns what Python's str() gives, in which a string has no quotes. */
char *literal_argument(const json_t *value);

/* Reads a number, a boolean, None, or a list or object in JSON. Any other text is a string. */
json_t *literal_guess(const char *text);
