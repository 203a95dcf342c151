#include "logfiles/window.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

static void fill(struct window *window, off_t start)
{
    window->start = start;
    window->length = 0;
    for (bool whole = true; whole && window->length < WINDOW_SIZE;) {
        off_t at = start + window->length, wanted = WINDOW_SIZE - window->length;
        if (window->gap) {
            wanted = MIN(wanted, window->stretch - at % window->stretch);
            at += (at / window->stretch + 1) * window->gap;
        }
        ssize_t got = pread(window->fd, window->bytes + window->length, wanted, at);
        window->length += MAX(got, 0);
        whole = got == wanted;
    }
}

const uint8_t *window_at(struct window *window, off_t start, size_t length)
{
    if (start < window->start || start - window->start + length > window->length) {
        fill(window, start);
        if (length > window->length)
            return NULL;
    }
    return window->bytes + (start - window->start);
}

bool window_copy(struct window *window, struct span span, char *to)
{
    for (off_t at = span.start; at < span.end; at += WINDOW_SIZE) {
        size_t length = MIN(span.end - at, WINDOW_SIZE);
        const uint8_t *bytes = window_at(window, at, length);
        if (!bytes)
            return false;
        memcpy(to + (at - span.start), bytes, length);
    }
    return true;
}
