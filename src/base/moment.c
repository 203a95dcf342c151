#include "base/moment.h"

#include <math.h>
#include <time.h>

#include "base/text.h"

/* Each scanner returns the end of what it has read, or NULL. */
static const char *scan_time(const char *text, struct tm *fields)
{
    const char *end = strptime(text, "%H:%M", fields);
    if (end && *end == ':')
        end = strptime(end, ":%S", fields);
    return end && *end == '.' ? scan_decimal(end, &(double){0}) : end;
}

static double local_moment(struct tm fields)
{
    fields.tm_isdst = -1;
    return mktime(&fields);
}

static const char *scan_next_time(const char *text, double now, double *moment)
{
    struct tm fields;
    localtime_r(&(time_t){now}, &fields);
    fields.tm_sec = 0;
    const char *end = scan_time(text, &fields);
    fields.tm_mday += local_moment(fields) < floor(now);
    *moment = local_moment(fields);
    return end;
}

static const char *scan_date(const char *text, double *moment)
{
    struct tm fields = {0}, zone = {0};
    const char *end = strcspn(text, "-") == 4 ? strptime(text, "%Y-%m-%d", &fields) : NULL;
    struct tm day = fields;
    timegm(&day);
    if (!end || day.tm_mday != fields.tm_mday) /* strptime() accepts the 30th of February. */
        return NULL;
    if ((*end == 'T' || *end == ' ') && !(end = scan_time(end + 1, &fields)))
        return NULL;
    if (!*end) {
        *moment = local_moment(fields);
        return end;
    }
    end = strptime(end, "%z", &zone);
    *moment = timegm(&fields) - zone.tm_gmtoff;
    return end;
}

int parse_moment(const char *what, const char *text, double now, double *moment, struct error *err)
{
    double delay = 0;
    if (*text == '+' && parse_duration(what, text + 1, &delay, err) < 0)
        return -1;
    if (*text == '+' || streq(text, "now")) {
        *moment = delay > 0 ? ceil(now + delay) : floor(now);
        return 0;
    }
    const char *end =
        strchr(text, '-') ? scan_date(text, moment) : scan_next_time(text, now, moment);
    if (end && !*end)
        return 0;
    if (parse_duration(what, text, &delay, NULL) == 0)
        return refuse(err, "%s %s is a duration; to start after that long, write +%s", what, text,
                      text);
    return refuse(err, "%s needs a time such as 22:00, +3h or 2030-01-31T22:00, not '%.80s'", what,
                  text);
}

struct label format_moment(double moment)
{
    struct label label;
    struct tm fields;
    strftime(label.text, sizeof label.text, "%Y-%m-%dT%H:%M:%S%z",
             localtime_r(&(time_t){moment}, &fields));
    return label;
}
