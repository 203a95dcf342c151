/*
 * Scanners for the words of a spec. Each moves the cursor past what it matches; if it returns
 * false, the cursor is where it was.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool scan_word(const char **cursor, const char *word);
bool scan_number(const char **cursor, int base, unsigned most, unsigned *number);

/* "24G", "1.5GiB", "600mb": powers of 1024. "0" needs no unit. */
bool scan_size(const char **cursor, uint64_t *bytes);

/* "2s", "1.5s", "250ms". */
bool scan_duration(const char **cursor, int64_t *nanoseconds);
