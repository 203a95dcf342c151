#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

#define MAX_BYTES 0x1p60
#define MAX_SECONDS (100 * 365 * 86400.0)

int parse_integer(const char *what, const char *text, int64_t least, int64_t most, int64_t *value,
                  struct error *err)
{
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || errno || number < least || number > most)
        return refuse(err, "%s needs a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                      what, least, most, text);
    *value = number;
    return 0;
}

const char *scan_decimal(const char *text, double *value)
{
    double digits = 0, scale = 1;
    bool any = false;
    for (; isdigit((unsigned char)*text); text++, any = true)
        digits = 10 * digits + (*text - '0');
    if (*text == '.')
        for (text++; isdigit((unsigned char)*text); text++, any = true) {
            digits = 10 * digits + (*text - '0');
            scale *= 10;
        }
    *value = digits / scale;
    return any && isfinite(*value) ? text : NULL;
}

int parse_size(const char *what, const char *text, uint64_t *bytes, struct error *err)
{
    static const char units[] = "KMGT";
    double number;
    const char *end = scan_decimal(text, &number);
    if (end && !*end)
        return refuse(err, "%s %s needs a unit: write %sG or %sM", what, text, text, text);
    if (end)
        end += *end == ' ';
    const char *unit = end && *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (!unit || (end[1] && strcasecmp(end + 1, "B") && strcasecmp(end + 1, "iB")))
        return refuse(err, "%s needs a size such as 8G or 512M, not '%s'", what, text);
    number = ldexp(number, 10 * (unit - units + 1));
    if (number < 1 || number > MAX_BYTES)
        return refuse(err, "%s %s is too %s", what, text, number < 1 ? "small" : "large");
    *bytes = number;
    return 0;
}

static bool scan_clock(const char *text, double *seconds)
{
    double days = 0, hours, minutes;
    if (strchr(text, '-') && (!(text = scan_decimal(text, &days)) || *text++ != '-'))
        return false;
    if (!(text = scan_decimal(text, &hours)) || *text++ != ':' ||
        !(text = scan_decimal(text, &minutes)) || *text++ != ':' ||
        !(text = scan_decimal(text, seconds)) || *text)
        return false;
    *seconds += 60 * (minutes + 60 * (hours + 24 * days));
    return true;
}

static bool scan_spans(const char *text, double *seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 0.001}, {"min", 60}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};

    *seconds = 0;
    do {
        double number;
        if (!(text = scan_decimal(text, &number)))
            return false;
        size_t u = 0;
        while (u < LENGTH(units) && strncmp(text, units[u].name, strlen(units[u].name)))
            u++;
        if (u == LENGTH(units))
            return false;
        *seconds += number * units[u].seconds;
        text += strlen(units[u].name);
    } while (*text);
    return true;
}

int parse_duration(const char *what, const char *text, double *seconds, struct error *err)
{
    double value;
    const char *end = scan_decimal(text, &value);
    if (end && !*end) {
        /* Slurm would read minutes and timeout(1) seconds, so only zero is unambiguous. */
        if (value > 0)
            return refuse(err, "%s %s needs a unit: write %ss, %sm or %sh", what, text, text, text,
                          text);
    } else if (!scan_clock(text, &value) && !scan_spans(text, &value)) {
        return refuse(err, "%s needs a duration such as 90s, 1h30m or 2d, not '%s'", what, text);
    }
    if (value > MAX_SECONDS)
        return refuse(err, "%s %s is too long: the most is 100 years", what, text);
    *seconds = value;
    return 0;
}

struct label format_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t u = 0;
    while (u + 1 < LENGTH(units) && bytes >> 10 * (u + 1))
        u++;
    uint64_t tenths = round(ldexp(bytes, -10 * (int)u) * 10);
    struct label label;
    if (u < 3 || tenths % 10 == 0)
        snprintf(label.text, sizeof label.text, "%d %s", (int)((tenths + 5) / 10), units[u]);
    else
        snprintf(label.text, sizeof label.text, "%d.%d %s", (int)(tenths / 10), (int)(tenths % 10),
                 units[u]);
    return label;
}

struct label format_duration(double seconds)
{
    struct label label;
    int tenths = round(MIN(MAX(seconds, 0), 60) * 10);
    long s = lround(MIN(MAX(seconds, 0), MAX_SECONDS));
    if (tenths < 100 && tenths % 10)
        snprintf(label.text, sizeof label.text, "%d.%ds", tenths / 10, tenths % 10);
    else if (s < 60)
        snprintf(label.text, sizeof label.text, "%lds", s);
    else if (s < 3600)
        snprintf(label.text, sizeof label.text, "%ldm%02lds", s / 60, s % 60);
    else if (s < 86400)
        snprintf(label.text, sizeof label.text, "%ldh%02ldm", s / 3600, s / 60 % 60);
    else
        snprintf(label.text, sizeof label.text, "%ldd%02ldh", s / 86400, s / 3600 % 24);
    return label;
}
