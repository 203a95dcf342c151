/*
 * Hands a trial its values as W&B's agent does: through the macros of its command, and through a
 * file from which wandb.init() fills wandb.config. `agent` is that member of a description.
 */
#pragma once

#include "base/json.h"

/* The variable leads wandb to this file in the job's folder, which has the trial's values. */
#define AGENT_CONFIG_VARIABLE "WANDB_SWEEP_PARAM_PATH"
#define AGENT_CONFIG_FILE "wandb/sweep-config.yaml"

#define AGENT_DEFAULT_MACRO "${args}"

enum { AGENT_DEEPEST = 32 };

/* The values of one trial. */
struct agent_config {
    json_t *typed; /* What wandb.config holds, with a dictionary for each group of parameters. */
    json_t *texts; /* The text of each parameter that is in no group, or a switch's boolean. */
};

/* What a job needs before its command starts. */
struct job_setup {
    json_t *files;           /* The text of each file, by its path. NULL if there are none. */
    struct strings defaults; /* NAME=VALUE entries, for the variables that the user has not set. */
    struct strings forced;   /* Entries that replace any that the job inherits. */
};

int agent_check(const json_t *agent, struct error *err);

/* Returns the value that a parameter's text stands for. */
json_t *agent_typed_value(const json_t *agent, const char *name, const char *text);

/* Adds a parameter, and takes over `typed` and `text`. */
void agent_config_put(struct agent_config *config, const json_t *agent, const char *name,
                      json_t *typed, json_t *text);

/* Returns one of the macros that stand for a trial's values, or NULL past the last. */
const char *agent_macro(size_t index);
bool agent_is_macro(const char *word);

/* Adds the arguments that such a macro stands for. `folder` is the job's. */
void agent_add_arguments(const char *word, const struct agent_config *config, const char *folder,
                         struct strings *command);

void agent_set_up(const json_t *agent, const struct agent_config *config, const char *folder,
                  struct job_setup *setup);
