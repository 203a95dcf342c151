/* Decides which lookups of a driver function get the guard's wrapper. */
#pragma once

#include <stdbool.h>

/*
 * The answer to dlsym(handle, name) from the code at `caller`: a wrapper, or NULL to leave the
 * lookup to the C library. `*hide` is set if that would only find the guard, with no driver behind.
 */
void *substitute(void *handle, const char *name, const void *caller, bool *hide);
