/* Answers the completion scripts of the shells. */
#pragma once

#include "client/client.h"

/*
 * Prints the ids and names that could complete a word, one to a line. It starts no daemon, soon
 * gives up on one that is slow, and reports no error. The shell drops those that do not match.
 */
void print_completions(struct berth *client, const char *word);
