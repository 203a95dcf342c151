/* Which loaded library an address is in. */
#pragma once

#include <stdbool.h>

bool same_library(const void *one, const void *other);

/* Whether the name of its file, without the folder, starts with `prefix`. */
bool is_in_library(const void *address, const char *prefix);

bool is_loaded(const char *prefix);
