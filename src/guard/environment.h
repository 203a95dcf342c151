/* What the guard reads from the process it is in, and what it says to it. */
#pragma once

enum lease_variable { LEDGERS, CONTEXT_SIZE, LEASED_DEVICES, LEASED_UUIDS, VARIABLE_COUNT };

/* The present value or, if the program has since removed it, the one it started with; or NULL. */
const char *lease_variable(enum lease_variable which);

/* Seconds on a clock that never jumps. */
double now(void);

/* Writes one line to stderr, with anything unprintable replaced. */
__attribute__((format(printf, 1, 2))) void print_warning(const char *format, ...);
