/* A list of owned strings, in the shape of argv and environ. A zeroed struct is an empty list. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct strings {
    char **items; /* The array ends with NULL, and is itself NULL until a string is added. */
    size_t count;
};

void strings_add(struct strings *list, const char *text);
void strings_add_owned(struct strings *list, char *text);
void strings_add_all(struct strings *list, char *const *texts);

/* Adds each part of `text` between separators, except the empty ones. */
void strings_split(struct strings *list, const char *text, const char *separators);

bool strings_has(const struct strings *list, const char *text);
void strings_free(struct strings *list);

/* These treat the list as an environment of NAME=VALUE entries. */
const char *env_get(const struct strings *env, const char *name);
void env_set(struct strings *env, const char *name, const char *value);
void env_put(struct strings *env, const char *entry);
void env_unset(struct strings *env, const char *name);

/* Adds each of this process's variables that begins with one of the prefixes. */
void env_inherit(struct strings *env, const char *const *prefixes, size_t count);

/* These put `item` first in a colon-separated variable, or remove it from one. */
void env_prepend(struct strings *env, const char *name, const char *item);
void env_remove_item(struct strings *env, const char *name, const char *item);
