#include "base/strings.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"

void strings_add_owned(struct strings *list, char *text)
{
    list->items = grow_array(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void strings_add(struct strings *list, const char *text)
{
    strings_add_owned(list, xstrdup(text));
}

void strings_add_all(struct strings *list, char *const *texts)
{
    while (texts && *texts)
        strings_add(list, *texts++);
}

void strings_split(struct strings *list, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        strings_add_owned(list, xstrndup(text, length));
        text += length;
    }
}

bool strings_has(const struct strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (streq(list->items[i], text))
            return true;
    return false;
}

void strings_free(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

/* `name` ends at a NUL or an equals sign. */
static char **find_entry(const struct strings *env, const char *name)
{
    size_t length = strcspn(name, "=");
    for (size_t i = 0; i < env->count; i++) {
        const char *entry = env->items[i];
        if (entry[0] == name[0] && strncmp(entry, name, length) == 0 && entry[length] == '=')
            return &env->items[i];
    }
    return NULL;
}

static void put_owned(struct strings *env, char *entry)
{
    char **slot = find_entry(env, entry);
    if (slot) {
        free(*slot);
        *slot = entry;
    } else {
        strings_add_owned(env, entry);
    }
}

const char *env_get(const struct strings *env, const char *name)
{
    char **slot = find_entry(env, name);
    return slot ? *slot + strlen(name) + 1 : NULL;
}

void env_set(struct strings *env, const char *name, const char *value)
{
    put_owned(env, xasprintf("%s=%s", name, value));
}

void env_put(struct strings *env, const char *entry)
{
    put_owned(env, xstrdup(entry));
}

void env_unset(struct strings *env, const char *name)
{
    for (char **slot; (slot = find_entry(env, name)); env->count--) {
        free(*slot);
        memmove(slot, slot + 1, (env->items + env->count - slot) * sizeof *slot);
    }
}

void env_inherit(struct strings *env, const char *const *prefixes, size_t count)
{
    for (char **entry = environ; *entry; entry++)
        for (size_t i = 0; i < count; i++)
            if (skip_prefix(*entry, prefixes[i]))
                strings_add(env, *entry);
}

void env_prepend(struct strings *env, const char *name, const char *item)
{
    env_remove_item(env, name, item);
    const char *rest = env_get(env, name);
    bool more = rest && *rest;
    put_owned(env, xasprintf("%s=%s%s%s", name, item, more ? ":" : "", more ? rest : ""));
}

void env_remove_item(struct strings *env, const char *name, const char *item)
{
    const char *value = env_get(env, name);
    if (!value || !strstr(value, item))
        return;
    struct buffer kept = {0};
    char *copy = xstrdup(value);
    for (char *rest = copy, *part; (part = strsep(&rest, ":"));)
        if (strcmp(part, item) != 0)
            buffer_printf(&kept, ":%s", part);
    free(copy);
    if (kept.length)
        env_set(env, name, kept.data + 1);
    else
        env_unset(env, name);
    buffer_free(&kept);
}
