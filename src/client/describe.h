/* Short descriptions of a job or batch, for the terminal and the report page. */
#pragma once

#include "base/json.h"
#include "base/units.h"

/* Each of these describes a part of a view. The caller frees the text. */
char *describe_command(const json_t *words);
char *describe_counts(const json_t *counts);
char *describe_gpu_indices(const json_t *job); /* "0,1", or "" */
char *describe_gpus(const json_t *job);        /* "0,1", "gpu1:0,1", "gpu1", or "-" */
char *describe_pairs(const json_t *object);

/*
 * Does what describe_command() does, but for a listing: the commands with which the Python package
 * holds leases are named by what they are for.
 */
char *describe_listed_command(const json_t *words);

/* Returns the host of a job with --dask. It is "" for a job that waits, or has no --dask. */
const char *dask_host_of(const json_t *job);

/* Lists as many of an object's keys as suit a message, or gives "none". The caller frees it. */
char *describe_names(const json_t *object);

/* Says which halted sweep ended a wait for `id`, and how to go on. The caller frees the text. */
char *describe_halt(const char *id, const json_t *answer);

/* Returns the state with its reason or its flaw in a ranking, such as "failed (exit 3)". */
struct label describe_state(const json_t *job);

/* Returns how long a job or attempt has run, or "-" if it has not started. */
struct label describe_time(const json_t *job);

/* Returns how long it is until a Unix time, as roughly as a forecast deserves, or "-" for null. */
struct label describe_wait(const json_t *time);

/* Formats a size. Returns `otherwise` if the size is null or 0. */
struct label describe_size(const json_t *bytes, const char *otherwise);

/* Formats a number with six significant digits, or in full if it is whole. Null gives "nan". */
struct label describe_number(const json_t *number);
