/* Substitutes a trial's values into its command. Substituted text is never expanded again. */
#pragma once

#include "base/json.h"
#include "sweep/agent.h"

#define SHELL_PATH "/bin/sh"

/* The arguments that come before a line of shell. */
#define COMMAND_SHELL SHELL_PATH, "-c"

/* With this for --pass, a value reaches the command only through its placeholder. */
#define PASS_NONE "none"

/* With --after-each, a job has these among its values, for the trial that it follows. */
#define AFTER_ID "berth.after.id"
#define AFTER_FOLDER "berth.after.dir"

struct trial {
    const char *id, *folder; /* These stand in for {berth.id} and {berth.dir}. */

    /*
     * Maps each parameter's name, in order, to its text. A switch has a boolean instead, and a
     * parameter that the trial leaves out has null.
     */
    const json_t *values;
};

/* Returns the values as users see them: a switch is "on" or "off", and nothing is null. */
json_t *values_to_params(const json_t *values);

/* These read what a description says of its command. The first checks that for the others. */
int command_check(const json_t *description, struct error *err);
char *command_expand(const json_t *description, const char *text, const struct trial *trial);
void command_build(const json_t *description, const struct trial *trial, struct strings *command);
void command_set_up(const json_t *description, const struct trial *trial, struct job_setup *setup);

/* Adds the arguments that run one line in the shell. */
void command_build_line(const char *line, const struct trial *trial, struct strings *command);
