/* Decides which lookups of a driver function get the guard's wrapper. */
#pragma once

#include <stdbool.h>

/*
 * Returns the wrapper that answers dlsym(handle, name) for the code at `caller`, or NULL to leave
 * the lookup to the C library. It sets `*hide` if the C library would find the guard's wrapper
 * although no real function exists.
 */
void *substitute(void *handle, const char *name, const void *caller, bool *hide);
