/* Computes the values of formulas. Stored sweeps depend on them, so they must never change. */
#include "sweep/formula.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "sweep/number.h"

enum {
    SPACED_DIGITS = 12, /* These are few enough to hide rounding and differences between libms. */
    RANDOM_DIGITS = 6,
    BISECTIONS = 50,
};

static struct label range_value(const struct formula *formula, int64_t position)
{
    int64_t units = formula->range.first + position * formula->range.step;
    if (!formula->range.whole)
        return number_format(units / pow(10, formula->range.places), RANGE_DIGITS);
    struct label label;
    snprintf(label.text, sizeof label.text, "%" PRId64, units);
    return label;
}

static struct label spaced_value(const struct formula *formula, int64_t position)
{
    double gaps = MAX(formula->count - 1, 1);
    double before = formula->span.from * (gaps - position), after = formula->span.to * position;
    /* If the two terms cancel, the remainder is rounding error: the value is 0, not 1e-17. */
    double x = fabs(before + after) <= 1e-15 * fabs(before) ? 0 : (before + after) / gaps;
    return number_format(formula->kind == LOGSPACE ? pow(formula->span.base, x) : x, SPACED_DIGITS);
}

struct label formula_value(const struct formula *formula, int64_t position)
{
    if (formula->kind == SWITCH)
        return formula->starts_on == (position == 0) ? (struct label){"on"} : (struct label){"off"};
    return formula->range.step ? range_value(formula, position) : spaced_value(formula, position);
}

static double interpolate(double low, double high, bool by_logarithm, double fraction)
{
    double x = by_logarithm ? exp(log(low) + fraction * (log(high) - log(low)))
                            : low + fraction * (high - low);
    return fmin(fmax(x, low), high);
}

/* Uses the fewest digits that stay within the bounds and are close to the drawn value. */
static struct label shorten(double x, double low, double high)
{
    for (int digits = RANDOM_DIGITS;; digits++) {
        struct label label = number_format(x, digits);
        struct number shown = {0};
        number_scan(label.text, &shown);
        if (shown.value >= low && shown.value <= high &&
            fabs(shown.value - x) <= 1e-5 * (high - low))
            return label;
    }
}

/* Each value takes the draws within half a step of it, so the ends are as likely as the rest. */
static struct label draw_stepped(const struct formula *formula, double fraction)
{
    double first = formula->span.from, half = formula->span.step / 2;
    bool by_logarithm = formula->kind == LOGUNIFORM;
    double low = by_logarithm ? fmax(first - half, first / 2) : first - half;
    double x = interpolate(low, formula->span.to + half, by_logarithm, fraction);
    int64_t position = llround((x - first) / formula->span.step);
    return range_value(formula, MIN(MAX(position, 0), formula->count - 1));
}

static double normal_below(double z)
{
    return erfc(-z / M_SQRT2) / 2;
}

static struct label draw_normal(const struct formula *formula, double fraction)
{
    double z = 0, jump = NORMAL_REACH;
    for (int i = 0; i < BISECTIONS; i++) {
        jump /= 2;
        z += normal_below(z) < fraction ? jump : -jump;
    }
    double x = formula->span.from + z * formula->span.to;
    if (formula->kind == LOGNORMAL)
        x = exp(x);
    if (formula->range.step)
        return range_value(formula, llround(x / formula->span.step));
    double spread = formula->span.to * (formula->kind == LOGNORMAL ? x : 1);
    return shorten(x, x - spread, x + spread);
}

struct label formula_draw(const struct formula *formula, double fraction)
{
    double low = formula->span.from, high = formula->span.to;
    if (formula->kind >= NORMAL)
        return draw_normal(formula, fraction);
    if (formula->range.step)
        return draw_stepped(formula, fraction);
    return shorten(interpolate(low, high, formula->kind == LOGUNIFORM, fraction), low, high);
}

/* Spaced values are rounded, so those of a narrow or empty span may lie outside it. */
static bool is_among_spaced(const struct formula *formula, double x)
{
    struct number first = {0}, last = {0};
    number_scan(spaced_value(formula, 0).text, &first);
    number_scan(spaced_value(formula, formula->count - 1).text, &last);
    return x >= fmin(first.value, last.value) && x <= fmax(first.value, last.value);
}

double formula_fraction(const struct formula *formula, double x)
{
    double from = formula->span.from, to = formula->span.to;
    if (formula->kind >= NORMAL)
        return normal_below(((formula->kind == LOGNORMAL ? log(x) : x) - from) / to);
    if (formula->range.step)
        return (x * pow(10, formula->range.places) - formula->range.first) /
               (formula->range.step * (formula->count - 1));
    if (formula->kind == LOGUNIFORM)
        return (log(x) - log(from)) / (log(to) - log(from));
    double place = formula->kind == LOGSPACE ? log(x) / log(formula->span.base) : x;
    double fraction = (place - from) / (to - from);
    if (fraction >= 0 && fraction <= 1)
        return fraction;
    bool is_spaced = formula->kind == LINSPACE || formula->kind == LOGSPACE;
    return is_spaced && is_among_spaced(formula, x) ? fraction > 1 : fraction;
}
