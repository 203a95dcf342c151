/* Guesses what a user meant by a word that berth does not know. */
#pragma once

#include "cli/command.h"

/* Each returns the name that is spelled nearly so, or that other tools call so, or else NULL. */
const char *hint_command(const char *typed, const struct command *const *known);
const char *hint_option(const char *typed, const struct flag *known);
