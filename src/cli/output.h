/*
 * Output for people and for programs. Control characters in text from a user or a job are escaped
 * here, so that the text cannot act on the terminal.
 */
#pragma once

#include "client/describe.h"

/* Prints "berth: ..." on standard error. */
void say(const char *format, ...) PRINTF(1, 2);

/* Says which halted sweep ended a wait for `id`, if one did. */
void say_if_halted(const char *id, const json_t *answer);

/* Prints one line on standard output. */
void print_line(const char *format, ...) PRINTF(1, 2);
void print_json(const json_t *value);

/* A job_visitor that prints a JSON array one element at a time. `count` is a size_t, at first 0. */
int print_element(json_t *value, void *count, struct error *err);
void print_element_text(char *text, size_t *count); /* This frees the text. */
void print_array_end(size_t count);

/* Returns the text as one cell of CSV that is inert in a spreadsheet. The caller frees it. */
char *csv_cell(const char *text);
void print_csv_row(const struct strings *cells);

/* Returns the width of the terminal on this descriptor, or 0 if it is not a terminal. */
int terminal_columns(int fd);

/* Returns $COLUMNS if it is a width, and otherwise terminal_columns() of standard output. */
int output_columns(void);

/* Sets the widths of the terminals at the far end of an ssh connection. 0 means no terminal. */
void terminal_assume(int output_width, int error_width);

/*
 * Replaces a file atomically with one that only its owner can read. The path "-" means standard
 * output.
 */
int save_file(const char *path, const struct buffer *bytes, struct error *err);

/* Returns a forecast such as "in about 25m, at 14:05". The time is a Unix time. */
struct label describe_forecast(const json_t *time);

/* Lists other daemons' jobs on a GPU, and then its foreign processes. The caller frees the text. */
char *describe_others(const json_t *gpu);
