/* Numbers, sizes and durations as people type and read them, whatever the locale. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

/* Short text returned by value, for use within one expression: format_size(bytes).text. */
struct label {
    char text[48];
};

/* In the parsers, `what` names the value in the message: "--gpu-mem". */
int parse_integer(const char *what, const char *text, int64_t least, int64_t most, int64_t *value,
                  struct error *err);

/* Reads "8G", "1.5 GiB" or "512mb", in powers of 1024. A bare number is refused. */
int parse_size(const char *what, const char *text, uint64_t *bytes, struct error *err);

/* Reads "90s", "1.5h", "1h30m", "2d", "250ms", or Slurm's "1:30:00" and "2-12:00:00". */
int parse_duration(const char *what, const char *text, double *seconds, struct error *err);

/* Reads digits with an optional point. Returns the end of them, or NULL if there are none. */
const char *scan_decimal(const char *text, double *value);

struct label format_size(uint64_t bytes);
struct label format_duration(double seconds);
