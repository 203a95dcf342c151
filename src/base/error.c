#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GAP " [...] "
enum { KEPT_END = 300 };

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* A message may quote input of any length. It loses its middle then, as the cure is at its end. */
static void shorten(struct error *err, const char *whole)
{
    const char *end = whole + strlen(whole) - KEPT_END;
    int start = sizeof err->text - KEPT_END - sizeof GAP;
    while (continues_character(*end))
        end++;
    while (start > 0 && continues_character(whole[start]))
        start--;
    snprintf(err->text, sizeof err->text, "%.*s" GAP "%s", start, whole, end);
}

void error_set(struct error *err, bool refused, int cause, const char *format, ...)
{
    if (!err)
        return;
    int saved = errno;
    struct error next = {.refused = refused};
    char *message, *whole;
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    size_t length = vsnprintf(next.text, sizeof next.text, format, args);
    const char *colon = cause ? ": " : "", *reason = cause ? strerror(cause) : "";
    if (length + strlen(colon) + strlen(reason) < sizeof next.text) {
        snprintf(next.text + length, sizeof next.text - length, "%s%s", colon, reason);
    } else if (vasprintf(&message, format, again) >= 0) {
        if (asprintf(&whole, "%s%s%s", message, colon, reason) >= 0) {
            shorten(&next, whole);
            free(whole);
        }
        free(message);
    }
    va_end(again);
    va_end(args);
    *err = next;
    errno = saved;
}
