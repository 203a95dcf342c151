#include "sweepfile/parameters.h"

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/param.h"
#include "sweepfile/distribution.h"

struct reader {
    bool in_grid;
    json_t *axes, *paths, *types;
    json_t *replacements; /* The axis that the command line gives for each name. */
    json_t *lines;        /* The line of each flat name in the file. */
    json_t *groups;       /* The path of each parameter that has parameters of its own. */
};

/* The columns of a table are one axis, which takes the place of the first that it replaces. */
static void add_given(struct reader *reader, json_t *axis)
{
    for (size_t i = 0; i < json_array_size(reader->axes); i++)
        if (json_array_get(reader->axes, i) == axis)
            return;
    json_array_append(reader->axes, axis);
}

static int read_group(struct reader *reader, const struct node *group, const char *prefix,
                      const json_t *above, struct error *err);

static int read_one(struct reader *reader, const struct entry *entry, const char *name,
                    json_t *path, struct error *err)
{
    const struct node *key = entry->key;
    const struct entry *inner = node_find(entry->value, "parameters");
    const char *fault = param_name_fault(*key->text ? name : "");
    if (fault)
        return node_refuse(key, err, "the name '%.80s' %s", name, fault);
    if (get(reader->lines, name))
        return node_refuse(key, err, "the parameter on line %d is also named %s; rename one",
                           (int)get_int(reader->lines, name), name);
    if (json_object_size(reader->lines) == PARAMS_MAX)
        return node_refuse(key, err, "%s is past the limit of %d parameters", name, PARAMS_MAX);
    put_int(reader->lines, name, key->line);

    json_t *axis = get(reader->replacements, name);
    if (inner && !axis) {
        static const char *const keys[] = {"parameters", "description", "desc", NULL};
        put(reader->groups, name, json_incref(path));
        return node_check_keys(entry->value, name, keys, err) < 0
                   ? -1
                   : read_group(reader, inner->value, name, path, err);
    }
    if (json_array_size(path) > 1)
        put(reader->paths, name, json_incref(path));
    if (axis)
        add_given(reader, axis);
    else if ((axis = distribution_read(entry, name, reader->in_grid, reader->types, err)))
        json_array_append_new(reader->axes, axis);
    return axis ? 0 : -1;
}

static json_t *path_with(const json_t *above, const char *key)
{
    json_t *path = above ? json_copy((json_t *)above) : json_array();
    json_array_append_new(path, json_text(key));
    return path;
}

static int read_group(struct reader *reader, const struct node *group, const char *prefix,
                      const json_t *above, struct error *err)
{
    if (group->kind != MAPPING || (above && group->count == 0))
        return node_refuse(
            group, err, "parameters needs names indented below it, as in 'lr: {values: [1, 2]}'");
    for (const struct entry *entry = group->entries; entry != entries_end(group); entry++) {
        char *name = xasprintf("%s%s%s", prefix, above ? "." : "", entry->key->text);
        json_t *path = path_with(above, entry->key->text);
        int result = read_one(reader, entry, name, path, err);
        json_decref(path);
        free(name);
        if (result < 0)
            return -1;
    }
    return 0;
}

/* A new name such as optimizer.beta joins the innermost group that it begins with. */
static void join_group(struct reader *reader, const char *name)
{
    char *prefix = xstrdup(name);
    for (char *dot; (dot = strrchr(prefix, '.'));) {
        *dot = '\0';
        if (get(reader->groups, prefix)) {
            put(reader->paths, name,
                path_with(get(reader->groups, prefix), name + strlen(prefix) + 1));
            break;
        }
    }
    free(prefix);
}

/* A slip would leave the file's parameter in the sweep, and add one that the script ignores. */
static void warn_of_slip(const struct reader *reader, const struct node *section, const char *name)
{
    struct guess guess = {name};
    const char *known;
    json_t *line;
    json_object_foreach (reader->lines, known, line)
        if (!get(reader->replacements, known))
            guess_offer(&guess, known);
    if (!guess.best || guess.distance > 1 || strlen(name) < 4)
        return;
    struct node place = {section->document, .line = get_int(reader->lines, guess.best)};
    node_warn(&place, "%s is added, and does not replace %s; to replace it, write %s=...", name,
              guess.best, guess.best);
}

json_t *parameters_read(const struct node *section, bool in_grid, const json_t *given,
                        json_t *agent, struct error *err)
{
    struct reader reader = {in_grid,       json_array(),  json_object(), json_object(),
                            json_object(), json_object(), json_object()};
    json_t *axis, *name, *result = NULL;
    size_t i, j;
    json_array_foreach (given, i, axis)
        json_array_foreach (get(axis, "names"), j, name)
            put(reader.replacements, text_of(name), json_incref(axis));
    if (section && read_group(&reader, section, "", NULL, err) < 0)
        goto out;
    json_array_foreach (given, i, axis) {
        add_given(&reader, axis);
        json_array_foreach (get(axis, "names"), j, name)
            if (section && !get(reader.lines, text_of(name))) {
                join_group(&reader, text_of(name));
                warn_of_slip(&reader, section, text_of(name));
            }
    }
    if (json_object_size(reader.paths) > 0)
        put(agent, "paths", json_incref(reader.paths));
    if (json_object_size(reader.types) > 0)
        put(agent, "types", json_incref(reader.types));
    result = json_incref(reader.axes);
out:
    json_decref(reader.axes);
    json_decref(reader.paths);
    json_decref(reader.types);
    json_decref(reader.replacements);
    json_decref(reader.lines);
    json_decref(reader.groups);
    return result;
}
