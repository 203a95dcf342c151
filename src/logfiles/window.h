/* Reads any part of a file through a small cache, so that what is skipped is never read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { WINDOW_SIZE = 16384 };

/* A range of bytes in a file. */
struct span {
    off_t start, end;
};

/* Set `fd`, and zero the rest unless the file has gaps. */
struct window {
    int fd;
    off_t gap, stretch; /* Offsets leave out the `gap` bytes before each `stretch` bytes. */
    off_t start;
    size_t length;
    uint8_t bytes[WINDOW_SIZE];
};

/* Returns up to WINDOW_SIZE bytes, valid until the next call, or NULL if the file lacks them. */
const uint8_t *window_at(struct window *window, off_t start, size_t length);

/* Copies any number of bytes, and returns whether the file has them. */
bool window_copy(struct window *window, struct span span, char *to);

static inline uint64_t little_endian(const uint8_t *bytes, size_t length)
{
    uint64_t value = 0;
    while (length--)
        value = value << 8 | bytes[length];
    return value;
}
