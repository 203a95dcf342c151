/* Writing for people and for programs. Whatever came from a user or a job is made inert here. */
#pragma once

#include "client/describe.h"

/* "berth: ..." on standard error. */
void say(const char *format, ...) PRINTF(1, 2);

/* One inert line on standard output. */
void print_line(const char *format, ...) PRINTF(1, 2);
void print_json(const json_t *value);

/* Prints a JSON array an element at a time, as a job_visitor. `count` starts at 0. */
int print_element(json_t *value, void *count, struct error *err);
void print_array_end(size_t count);

/* The width of the terminal on this descriptor, or 0 if it is not one. */
int terminal_columns(int fd);

/* Says that standard output and error lead, through ssh, to terminals of these widths, or 0. */
void terminal_assume(int output_columns, int error_columns);

/* Writes a whole file for its owner alone, or leaves the old one. The path "-" is standard output.
 */
int save_file(const char *path, const struct buffer *bytes, struct error *err);

/* Who else holds a GPU: other daemons' jobs, then strangers. */
char *describe_others(const json_t *gpu);
