/* What every fuzz target shares. A target checks what its parser promises, not only that it lives.
 */
#pragma once

#include <stdio.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Not assert(), which an optimised build leaves out. */
#define require(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

static inline _Noreturn void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

/* The input up to any NUL, in memory of just that size, so that reading past it is caught. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return xstrndup((const char *)data, size);
}

static inline struct strings fuzz_lines(const uint8_t *data, size_t size)
{
    struct strings lines = {0};
    char *text = fuzz_text(data, size);
    strings_split(&lines, text, "\n");
    free(text);
    return lines;
}

/* Puts something that the fuzzer could not guess in place of each `mark`. */
static inline char *fuzz_replace(const char *line, char mark, const char *text)
{
    struct buffer filled = {0};
    for (; *line; line++)
        buffer_add(&filled, *line == mark ? text : line, *line == mark ? strlen(text) : 1);
    return buffer_take(&filled);
}

/* Bad input is the user's fault, and they are told what it is. Clears `err` for its next use. */
static inline void require_refusal(struct error *err)
{
    require(err->refused && *err->text);
    *err = (struct error){0};
}

/* Returns the value as it would arrive over a socket or from the store, which must be the same. */
static inline json_t *round_trip(const json_t *value)
{
    char *text = json_to_text(value);
    json_t *again = json_read(text, strlen(text), NULL);
    require(json_equal(value, again));
    free(text);
    return again;
}
