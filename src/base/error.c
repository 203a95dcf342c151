#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(struct error *err, bool refused, int cause, const char *format, ...)
{
    if (!err)
        return;
    int saved = errno;
    struct error next = {.refused = refused};
    va_list args;
    va_start(args, format);
    vsnprintf(next.text, sizeof next.text, format, args);
    va_end(args);
    if (cause) {
        size_t length = strlen(next.text);
        snprintf(next.text + length, sizeof next.text - length, ": %s", strerror(cause));
    }
    *err = next;
    errno = saved;
}
