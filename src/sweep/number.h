/* Reads and writes reals, with a sign and an exponent, whatever the locale. */
#pragma once

#include "base/units.h"

struct number {
    double value; /* Correctly rounded, or infinite if the number is too large. */
    int places;   /* Digits after the point once the exponent is applied. It may be negative. */
    bool whole;   /* The text has no point and no exponent. */
};

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Returns the end of the number that begins `text`, or NULL if none does. */
const char *number_scan(const char *text, struct number *number);

/* Returns whether the text is one number and nothing else. */
bool is_number(const char *text);

/* Rounds to `digits` significant digits. The result never looks whole: 2.0, 0.25, 1e-05. */
struct label number_format(double value, int digits);

/*
 * These return a text that is the same for every spelling of a number, such as 1e-3 and 0.001. Any
 * other value is its own key. The caller frees it.
 */
char *number_key(double value);
char *value_key(const char *value);
