/* Reads a user's text file, and normalizes its encoding and line endings. */
#pragma once

#include <stddef.h>

#include "base/units.h"

#define INPUT_MAX_BYTES (64 * MIB)
#define INPUT_MAX_VALUES 2000000 /* Each cell or command takes far more memory than its text. */

struct input {
    const char *name; /* The name to show in messages. */
    char *text;       /* Lines end with \n and keep their numbers. The text holds no NUL. */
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

/* Refuses the file for exceeding INPUT_MAX_VALUES. Returns -1. */
int input_refuse_size(const struct input *input, struct error *err);
