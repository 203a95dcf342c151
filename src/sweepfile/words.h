/* Reads `command` and `program`. */
#pragma once

#include "sweepfile/options.h"

#define ENV_PROGRAM "/usr/bin/env"

/* These macros depend on the machine, so sweep_file_settle() fills them in. */
#define INTERPRETER_MACRO "${interpreter}"
#define VARIABLE_MACRO "${envvar:"

/*
 * Adds "command" to `file`, and "script" if the command has Python run `program`. `given` is the
 * command after --, or NULL. Adds the option "pass" if the command says how values are passed.
 */
int words_read(const struct node *root, char *const *given, json_t *file, struct options *options,
               struct error *err);
