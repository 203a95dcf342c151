/* The guard's access to its process's environment variables, clock and stderr. */
#pragma once

enum lease_variable { LEDGERS, CONTEXT_SIZE, LEASED_DEVICES, LEASED_UUIDS, VARIABLE_COUNT };

/* Returns the variable's value, or its value at start-up if the program has unset it, or NULL. */
const char *lease_variable(enum lease_variable which);

/* Returns the monotonic time in seconds. */
double now(void);

/* Writes one line to stderr. Unprintable characters become question marks. */
__attribute__((format(printf, 1, 2))) void print_warning(const char *format, ...);
