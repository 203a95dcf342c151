/* Short descriptions of a job or batch, for the terminal and the report page. */
#pragma once

#include "base/json.h"
#include "base/units.h"

/* Pieces of a job's view, as text that the caller frees. */
char *describe_command(const json_t *words);
char *describe_counts(const json_t *counts);
char *describe_gpus(const json_t *job);
char *describe_pairs(const json_t *object);

/* "failed (exit 3)" and the like. */
struct label describe_state(const json_t *job);

/* How long it has run, or "-". */
struct label describe_time(const json_t *job);

/* A size that may be null or 0, for which it gives `otherwise`. */
struct label describe_size(const json_t *bytes, const char *otherwise);

/* Null is "nan". */
struct label describe_number(const json_t *number);
