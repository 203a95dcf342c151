/* A YAML file as a tree in which each node knows its line. */
#pragma once

#include "base/json.h"

enum node_kind { SCALAR, LIST, MAPPING };

struct entry {
    const struct node *key, *value; /* An item of a list has no key. */
};

/* An alias is the very node that it names, so a node may have several parents. */
struct node {
    struct document *document;
    enum node_kind kind;
    size_t line;
    bool anchored;

    char *text; /* A scalar as it was written, less any quotes. For the other kinds it is "". */
    char *type; /* What a tag says, such as "float". Quotes say "str". It is NULL otherwise. */

    struct entry *entries; /* A mapping's include those that << merges in. */
    size_t count;

    size_t depth, size, bytes; /* The levels, nodes and text from here down, aliases included. */
};

struct document {
    const char *name;
    const struct node *root;
    struct node **nodes;
    size_t count;
    json_t *notices;
};

static inline const struct entry *entries_end(const struct node *node)
{
    return node->count ? node->entries + node->count : node->entries;
}

/* Returns text such as "sweep.yaml, line 3", which the caller frees. */
char *node_place(const struct node *node);

/* These put the node's place before the message. The first evaluates to -1. */
#define node_refuse(node, err, ...) (node_set_error(node, err, __VA_ARGS__), error_result())
void node_set_error(const struct node *node, struct error *err, const char *format, ...)
    PRINTF(3, 4);
void node_warn(const struct node *node, const char *format, ...) PRINTF(2, 3);

bool node_is_null(const struct node *node);

/* Both return NULL if `mapping` is NULL or lacks the key. For the second, a null is missing too. */
const struct entry *node_find(const struct node *mapping, const char *key);
const struct node *node_get(const struct node *mapping, const char *key);

/* Refuses a word that is not in `known`, which ends with NULL. Returns its index otherwise. */
int node_choose(const struct node *word, const char *what, const char *const *known,
                struct error *err);

/* Refuses anything but a mapping whose keys are all in `known`. `what` is the mapping's own key. */
int node_check_keys(const struct node *mapping, const char *what, const char *const *known,
                    struct error *err);

/* Returns a scalar's text, or NULL after refusing a node that is empty or no scalar. */
const char *node_text(const struct node *node, const char *what, struct error *err);
