/* A text file that a person saved, less the traces of the system and program that saved it. */
#pragma once

#include <stddef.h>

#include "base/units.h"

#define INPUT_MAX_BYTES (64 * MIB)
#define INPUT_MAX_VALUES 2000000 /* cells or commands: each takes far more memory than its text */

struct input {
    const char *name; /* for messages */
    char *text;       /* lines end with \n and keep their numbers; there is no NUL inside */
};

/*
 * A `path` of "-" is standard input. UTF-16 and UTF-32 become UTF-8; other bytes stay as they are.
 * Call input_free() whatever the result.
 */
int input_read(struct input *input, const char *path, struct error *err);
void input_free(struct input *input);

/* Refuses the file, naming the line that holds `at`. Returns -1. */
int input_refuse(const struct input *input, const char *at, struct error *err, const char *format,
                 ...) PRINTF(4, 5);

/* Refuses the file for passing INPUT_MAX_VALUES. Returns -1. */
int input_refuse_size(const struct input *input, struct error *err);
