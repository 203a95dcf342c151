/* Parameter values that are computed, such as range:1:4, linspace[0:1:3] and uniform:0:1. */
#pragma once

#include "base/units.h"

enum formula_kind { RANGE, LINSPACE, LOGSPACE, UNIFORM, LOGUNIFORM, SWITCH };

struct formula {
    enum formula_kind kind;
    int64_t count; /* The number of values. A random draw has 1, so it does not enlarge the grid. */
    union {
        struct {
            int64_t first, step; /* In units of 10^-places, so that no error builds up. */
            int places;
            bool whole;
        } range;
        struct {
            double from, to, base;
        } span;
        bool starts_on;
    };
};

/* Returns whether the text is meant as a formula, even a malformed one. */
bool is_formula(const char *text);

/* `name` is the parameter's name, for messages. */
int formula_parse(struct formula *formula, const char *name, const char *text, struct error *err);

bool formula_is_random(const struct formula *formula);

/* Returns the value at `position`, or for a random formula the one at `fraction` of its range. */
struct label formula_value(const struct formula *formula, int64_t position, double fraction);
