/* Finds which loaded library contains an address. */
#pragma once

#include <stdbool.h>

bool same_library(const void *one, const void *other);

/* Returns whether the address is in a library whose base name starts with `prefix`. */
bool is_in_library(const void *address, const char *prefix);

bool is_loaded(const char *prefix);
