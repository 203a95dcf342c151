/*
 * Scanners for the tokens of a spec. Each moves the cursor past what it matches. If it returns
 * false, the cursor has not moved.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool scan_word(const char **cursor, const char *word);
bool scan_number(const char **cursor, int base, unsigned most, unsigned *number);
bool scan_real(const char **cursor, double *value);

/* Reads a size such as "24G", "1.5GiB" or "600mb", in powers of 1024. "0" needs no unit. */
bool scan_size(const char **cursor, uint64_t *bytes);

/* Reads a duration such as "2s", "1.5s" or "250ms". */
bool scan_duration(const char **cursor, int64_t *nanoseconds);
