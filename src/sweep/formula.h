/* Values that are worked out, not listed: range:1:4, linspace[0:1:3], uniform:0:1 and the like. */
#pragma once

#include "base/units.h"

enum formula_kind { RANGE, LINSPACE, LOGSPACE, UNIFORM, LOGUNIFORM, SWITCH };

struct formula {
    enum formula_kind kind;
    int64_t count; /* of values; 1 for a random draw, which does not multiply the grid */
    union {
        struct {
            int64_t first, step; /* in units of 10^-places, so that no error builds up */
            int places;
            bool whole;
        } range;
        struct {
            double from, to, base;
        } span;
        bool starts_on;
    };
};

/* Whether the text is meant as a formula, well formed or not. */
bool is_formula(const char *text);

/* `name` is the parameter's, for messages. */
int formula_parse(struct formula *formula, const char *name, const char *text, struct error *err);

bool formula_is_random(const struct formula *formula);

/* The value at `position`, or for a random formula the one that is `fraction` of the way along. */
struct label formula_value(const struct formula *formula, int64_t position, double fraction);
