/* Parameter values that are computed, such as range:1:4, linspace[0:1:3] and uniform:0:1. */
#pragma once

#include "base/units.h"

#define LARGEST_WHOLE 1e18
#define RANGE_DIGITS 15 /* A double holds no more digits exactly. */
#define NORMAL_REACH 5  /* No normal draw is more than this many deviations from the mean. */

/* Only sweep files give the last two. On the command line, their words are plain values. */
enum formula_kind { RANGE, LINSPACE, LOGSPACE, UNIFORM, LOGUNIFORM, SWITCH, NORMAL, LOGNORMAL };

struct formula {
    enum formula_kind kind;
    int64_t count; /* The number of values. It is 0 for a random formula that has no such limit. */
    struct {
        int64_t first, step; /* In units of 10^-places, so that no error builds up. */
        int places;
        bool whole;
    } range; /* A random formula has this too, if it has a step. */
    struct {
        double from, to, base; /* For a normal draw, the first two are its mean and deviation. */
        double step;           /* That of a random formula, or 0. */
    } span;
    bool starts_on;
};

/* Returns whether the text is meant as a formula, even a malformed one. */
bool is_formula(const char *text);

/* `name` is the parameter's name, for messages. */
int formula_parse(struct formula *formula, const char *name, const char *text, struct error *err);

bool formula_is_random(const struct formula *formula);

/* Returns the value at a position from 0 to `count` - 1. */
struct label formula_value(const struct formula *formula, int64_t position);

/* Returns the value of a random formula that `fraction` of its draws lie below. */
struct label formula_draw(const struct formula *formula, double fraction);

/*
 * Returns how far a number is along the values of a formula that is no switch. That is from 0 to 1
 * if it lies among them. For a random formula with no step, this undoes formula_draw().
 */
double formula_fraction(const struct formula *formula, double x);
