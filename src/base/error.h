/*
 * The one error convention. A function that can fail returns -1 (or NULL) and fills the caller's
 * struct error with a line for the user: the cause, then the cure. Only main() exits.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

struct error {
    bool refused; /* The request was at fault, not the machine. */
    char text[1024];
};

/* `err` may be NULL, and its text may be among the arguments. Keeps errno. */
void error_set(struct error *err, bool refused, int cause, const char *format, ...) PRINTF(4, 5);

static inline int error_result(void)
{
    return -1;
}

/* Each evaluates to -1. They are macros so that the compiler knows that too. */
#define fail(err, ...) (error_set(err, false, 0, __VA_ARGS__), error_result())
#define refuse(err, ...) (error_set(err, true, 0, __VA_ARGS__), error_result())
#define fail_errno(err, ...) (error_set(err, false, errno, __VA_ARGS__), error_result())
