/* The documents that are generated from the command table. Each function prints one on stdout. */
#pragma once

#include <string.h>

#include "cli/command.h"

void print_man_page(void);
void print_command_reference(void);
void print_bash_completion(void);
void print_zsh_completion(void);

/* Details that have indented lines are laid out in columns, so they must not be reflowed. */
static inline bool details_are_a_table(const struct command *command)
{
    return command->details && strstr(command->details, "\n ");
}
