/* Gives nodes their types as PyYAML does, which follows YAML 1.1, except that 1e-5 is a number. */
#pragma once

#include "sweep/number.h"
#include "sweepfile/node.h"

/* Returns a node's value, with all that it holds. literal.h says how it holds an infinity. */
json_t *node_value(const struct node *node, struct error *err);

/* Reads a finite number, even from quotes. It is `whole` if it was written as an integer. */
int node_number(const struct node *node, const char *what, struct number *number,
                struct error *err);

/* Reads a whole number from 1 up. */
int node_count(const struct node *node, const char *what, int64_t *count, struct error *err);

/* Returns the text that a formula or an option reads back as the number, to 15 digits. */
struct label spell_number(double value, bool whole);
