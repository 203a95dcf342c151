/* A growable array of bytes, always followed by a NUL. A zeroed struct is an empty buffer. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct buffer {
    char *data;
    size_t length, capacity;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_char(struct buffer *buffer, char c);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);

/* Returns room for `length` more bytes; buffer_commit() then counts those that were written. */
char *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_commit(struct buffer *buffer, size_t length);

void buffer_drop_front(struct buffer *buffer, size_t length);
void buffer_clear(struct buffer *buffer);

/* The result is never NULL, and is valid until the buffer changes. */
const char *buffer_text(const struct buffer *buffer);

/* Hands the text to the caller, who frees it, and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
