#include "sweepfile/node.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/warnings.h"

char *node_place(const struct node *node)
{
    return xasprintf("%s, line %zu", node->document->name, node->line);
}

static char *placed_message(const struct node *node, const char *format, va_list args)
{
    struct error why;
    vsnprintf(why.text, sizeof why.text, format, args);
    char *place = node_place(node), *message = xasprintf("%s: %s", place, why.text);
    free(place);
    return message;
}

void node_set_error(const struct node *node, struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = placed_message(node, format, args);
    va_end(args);
    refuse(err, "%s", message);
    free(message);
}

void node_warn(const struct node *node, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_warning(node->document->notices, placed_message(node, format, args));
    va_end(args);
}

bool node_is_null(const struct node *node)
{
    const char *text = node->text;
    if (node->kind != SCALAR || node->type)
        return node->type && streq(node->type, "null");
    return !*text || streq(text, "~") || streq(text, "null") || streq(text, "Null") ||
           streq(text, "NULL");
}

const struct entry *node_find(const struct node *mapping, const char *key)
{
    if (!mapping || mapping->kind != MAPPING)
        return NULL;
    for (const struct entry *entry = mapping->entries; entry != entries_end(mapping); entry++)
        if (streq(entry->key->text, key))
            return entry;
    return NULL;
}

const struct node *node_get(const struct node *mapping, const char *key)
{
    const struct entry *entry = node_find(mapping, key);
    return entry && !node_is_null(entry->value) ? entry->value : NULL;
}

int node_choose(const struct node *word, const char *what, const char *const *known,
                struct error *err)
{
    struct guess guess = {word->text};
    for (int i = 0; known[i]; i++) {
        if (streq(known[i], word->text))
            return i;
        guess_offer(&guess, known[i]);
    }
    if (guess.best)
        return node_refuse(word, err, "unknown %s '%.80s'; did you mean '%s'?", what, word->text,
                           guess.best);
    struct buffer all = {0};
    for (size_t i = 0; known[i]; i++)
        buffer_printf(&all, "%s%s", i == 0 ? "" : known[i + 1] ? ", " : " or ", known[i]);
    node_refuse(word, err, "unknown %s '%.80s'; berth knows %s", what, word->text,
                buffer_text(&all));
    buffer_free(&all);
    return -1;
}

int node_check_keys(const struct node *mapping, const char *what, const char *const *known,
                    struct error *err)
{
    if (mapping->kind != MAPPING)
        return node_refuse(mapping, err, "%s needs keys indented below it, such as '%s: ...'", what,
                           known[0]);
    for (const struct entry *entry = mapping->entries; entry != entries_end(mapping); entry++)
        if (node_choose(entry->key, "key", known, err) < 0)
            return -1;
    return 0;
}

const char *node_text(const struct node *node, const char *what, struct error *err)
{
    if (node->kind != SCALAR)
        node_refuse(node, err, "%s needs one value; put it in quotes if it has [ ], { } or a colon",
                    what);
    else if (!*node->text || node_is_null(node))
        node_refuse(node, err, "%s needs a value; give it one, or remove it", what);
    else
        return node->text;
    return NULL;
}
