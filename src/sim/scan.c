#include "sim/scan.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool scan_word(const char **cursor, const char *word)
{
    size_t length = strlen(word);
    if (strncasecmp(*cursor, word, length) != 0)
        return false;
    *cursor += length;
    return true;
}

bool scan_number(const char **cursor, int base, unsigned most, unsigned *number)
{
    if (!isxdigit((unsigned char)**cursor))
        return false;
    char *end;
    unsigned long value = strtoul(*cursor, &end, base);
    if (end == *cursor || value > most)
        return false;
    *cursor = end;
    *number = value;
    return true;
}

/* This avoids strtod(), which follows the locale of the program that loaded the driver. */
bool scan_real(const char **cursor, double *value)
{
    unsigned whole;
    if (!scan_number(cursor, 10, 1000000000, &whole))
        return false;
    *value = whole;
    if (scan_word(cursor, ".")) {
        double scale = 1;
        while (isdigit((unsigned char)**cursor))
            *value += (*(*cursor)++ - '0') / (scale *= 10);
    }
    return true;
}

bool scan_size(const char **cursor, uint64_t *bytes)
{
    static const char *const units[] = {"K", "M", "G", "T"};
    const char *next = *cursor;
    double value;
    if (!scan_real(&next, &value))
        return false;
    bool complete = value == 0;
    for (int i = 0; i < 4; i++) {
        value *= 1024;
        if (scan_word(&next, units[i])) {
            (void)(scan_word(&next, "iB") || scan_word(&next, "B"));
            complete = true;
            break;
        }
    }
    if (!complete || value > 0x1p50)
        return false;
    *bytes = value;
    *cursor = next;
    return true;
}

bool scan_duration(const char **cursor, int64_t *nanoseconds)
{
    const char *next = *cursor;
    double value;
    if (!scan_real(&next, &value))
        return false;
    if (scan_word(&next, "ms"))
        *nanoseconds = value * 1e6;
    else if (scan_word(&next, "s"))
        *nanoseconds = value * 1e9;
    else
        return false;
    *cursor = next;
    return true;
}
