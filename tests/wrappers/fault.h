/* A test chooses one fault by writing its name to the file $BERTH_SIM_DIR/fault. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>

bool has_fault(const char *name);

/* The function that the caller's library wraps. */
#define INNER(symbol) ((__typeof__(symbol) *)dlsym(RTLD_NEXT, #symbol))
