/*
 * Reads a W&B sweep file into what the command line would have said. The result is JSON, so that
 * --remote can read the file on one machine and submit it on another. Its members are:
 *
 *   options    all options of the sweep, as "name=value" and "name"
 *   axes       all of its parameters, and
 *   agent      how trials get their values, both as description.h has them
 *   command    its words
 *   notices    lines for the user
 *   places     for each option that the file gave, text such as "sweep.yaml, line 3"
 *   script     if Python runs the file's `program`, its "path" and "place"
 */
#pragma once

#include "model/request.h"
#include "sweep/input.h"

/* What the command line adds to a file, or replaces in it. Any of the first three may be NULL. */
struct sweep_overrides {
    const json_t *options, *axes;
    char *const *command;
    const struct request_option *const *tables; /* What `berth:` may hold. It ends with NULL. */
};

/* A `path` of "-" is standard input. */
json_t *sweep_file_read(const char *path, const struct sweep_overrides *overrides,
                        struct error *err);
json_t *sweep_file_parse(const struct input *input, const struct sweep_overrides *overrides,
                         struct error *err);

/* If a refusal is about an option that the file gave, puts its place first. `file` may be NULL. */
void sweep_file_blame(const json_t *file, struct error *err);

/* Where the trials are submitted. */
struct sweep_site {
    const struct request *request;
    const char *cwd;
    bool for_cluster; /* Other machines run the trials. */
    bool dry_run;     /* Something missing is then only worth a warning. */
};

/* Fills in the macros that depend on this machine, and checks that the command can run here. */
int sweep_file_settle(json_t *file, json_t *description, const struct sweep_site *site,
                      struct error *err);
