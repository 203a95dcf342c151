#include "sweep/number.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

/* A double holds these powers of ten, and any fifteen digits, exactly. */
static const double exact_powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                      1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                      1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
enum { EXACT_DIGITS = 15, WIDE_DIGITS = 19, HUGE_EXPONENT = 100000 };

/* The C library returns a built-in object for this locale, so there is nothing to free. */
static locale_t c_locale(void)
{
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

static const char *skip_sign(const char *text)
{
    return text + (*text == '-' || *text == '+');
}

static const char *scan_exponent(const char *text, int *exponent)
{
    *exponent = 0;
    if ((*text != 'e' && *text != 'E') || !is_digit(*skip_sign(text + 1)))
        return text;
    const char *c = skip_sign(text + 1);
    for (; is_digit(*c); c++)
        *exponent = MIN(10 * *exponent + (*c - '0'), HUGE_EXPONENT);
    if (text[1] == '-')
        *exponent = -*exponent;
    return c;
}

/*
 * Python prints 17 digits, which strtod() is slow to read. Rounding twice gives the same result as
 * rounding once, unless the first result lies halfway between two doubles.
 */
static bool divide_widely(uint64_t mantissa, double power, double *value)
{
    long double quotient = (long double)mantissa / power;
    *value = (double)quotient;
    long double opposite = 2 * quotient - *value;
    return LDBL_MANT_DIG == 64 && (quotient == *value || opposite != (double)opposite);
}

const char *number_scan(const char *text, struct number *number)
{
    const char *c = skip_sign(text);
    uint64_t mantissa = 0;
    int digits = 0, decimals = 0, exponent;
    for (; is_digit(*c); c++, digits++)
        mantissa = 10 * mantissa + (*c - '0');
    const char *whole_end = c;
    if (*c == '.' && is_digit(c[1]))
        for (c++; is_digit(*c); c++, decimals++)
            mantissa = 10 * mantissa + (*c - '0');
    else if (*c == '.')
        c++;
    if (digits + decimals == 0)
        return NULL;
    c = scan_exponent(c, &exponent);

    int places = decimals - exponent;
    size_t shift = abs(places);
    double value = mantissa;
    bool has_power = shift < LENGTH(exact_powers);
    if (has_power && digits + decimals <= EXACT_DIGITS)
        value = places > 0 ? value / exact_powers[shift] : value * exact_powers[shift];
    else if (!has_power || places <= 0 || digits + decimals > WIDE_DIGITS ||
             !divide_widely(mantissa, exact_powers[shift], &value))
        value = strtod_l(skip_sign(text), NULL, c_locale());
    *number = (struct number){*text == '-' ? -value : value, places, c == whole_end};
    return c;
}

bool is_number(const char *text)
{
    const char *end = number_scan(text, &(struct number){0});
    return end && !*end;
}

struct label number_format(double value, int digits)
{
    struct label label;
    locale_t callers = uselocale(c_locale());
    int length = snprintf(label.text, sizeof label.text, "%.*g", digits, value);
    uselocale(callers);
    if (!strpbrk(label.text, ".e"))
        memcpy(label.text + length, ".0", sizeof ".0");
    return label;
}

char *number_key(double value)
{
    return xstrdup(number_format(value == 0 ? 0 : value, 17).text);
}

char *value_key(const char *value)
{
    struct number number;
    const char *end = number_scan(value, &number);
    /* A double cannot tell large whole numbers apart, and those are often seeds. */
    bool exact = end && !*end && fabs(number.value) < (number.whole ? 0x1p53 : INFINITY);
    return exact ? number_key(number.value) : xstrdup(value);
}
