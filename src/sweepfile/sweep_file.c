#include "sweepfile/sweep_file.h"

#include "base/alloc.h"
#include "base/text.h"
#include "sweepfile/document.h"
#include "sweepfile/parameters.h"
#include "sweepfile/strategy.h"
#include "sweepfile/words.h"

/* Those from `description` on matter only to W&B's server and pages. */
static const char *const top_keys[] = {
    "program",         "command", "method",     "metric",     "parameters", "run_cap",
    "early_terminate", "berth",   "name",       "project",    "entity",     "description",
    "notes",           "tags",    "controller", "apiVersion", "kind",       NULL,
};

static bool holds_anchor(const struct node *node)
{
    for (const struct entry *entry = node->entries; entry != entries_end(node); entry++)
        if (holds_anchor(entry->value))
            return true;
    return node->anchored;
}

/* YAML has nowhere else to define what aliases share, so a key may be there only for that. */
static bool only_defines_anchors(const struct entry *entry)
{
    struct guess guess = {entry->key->text};
    for (size_t i = 0; top_keys[i]; i++)
        guess_offer(&guess, top_keys[i]);
    return holds_anchor(entry->value) && (!guess.best || guess.distance > 2);
}

static int check_keys(const struct node *root, struct error *err)
{
    if (root->kind != MAPPING)
        return node_refuse(root, err,
                           "this is not a sweep file, which has keys such as 'method: grid'; for a "
                           "table of trials, write @FILE");
    for (const struct entry *entry = root->entries; entry != entries_end(root); entry++) {
        const char *key = entry->key->text;
        if (root->count == 1 && node_find(entry->value, "parameters"))
            return node_refuse(entry->key, err,
                               "the sweep is nested under '%.80s'; remove this line, so that "
                               "'parameters' is at the top level",
                               key);
        if (streq(key, "job") || streq(key, "scheduler") || streq(key, "image_uri"))
            return node_refuse(entry->key, err,
                               "'%s' is for W&B Launch, which berth cannot use; name a program or "
                               "a command instead",
                               key);
        if (!only_defines_anchors(entry) && node_choose(entry->key, "key", top_keys, err) < 0)
            return -1;
    }
    return 0;
}

/* An empty label is as good as none. */
static const struct node *label_of(const struct node *root, const char *key)
{
    const struct node *node = node_get(root, key);
    return node && *node->text ? node : NULL;
}

static void add_labels(const struct node *root, json_t *agent, struct options *options)
{
    const struct node *node;
    if ((node = label_of(root, "name")))
        options_offer(options, node, "name", node->text);
    if ((node = label_of(root, "project")))
        put_text(agent, "project", node->text);
    if ((node = label_of(root, "entity")))
        put_text(agent, "entity", node->text);
}

static int translate(const struct node *root, const struct sweep_overrides *overrides, json_t *file,
                     struct error *err)
{
    const struct node *section = node_get(root, "berth");
    char *const *command = overrides->command && *overrides->command ? overrides->command : NULL;
    struct options options = {json_array(), json_object()};
    struct strategy strategy = {0};
    json_t *agent = json_object(), *axes = NULL;
    int result = -1;
    json_array_extend(options.list, (json_t *)overrides->options);
    if (check_keys(root, err) < 0 || strategy_read(&strategy, root, err) < 0 ||
        (section &&
         options_read_section(&options, section, overrides->tables, strategy.objective, err) < 0) ||
        !(axes = parameters_read(node_get(root, "parameters"), strategy.method == METHOD_GRID,
                                 overrides->axes, agent, err)))
        goto out;
    if (json_array_size(axes) == 0) {
        node_refuse(root, err,
                    "the file has no parameters; add 'parameters: {lr: {values: [0.1, 0.01]}}'");
        goto out;
    }
    if (strategy_add_options(&strategy, root, axes, &options, err) < 0 ||
        words_read(root, command, file, &options, err) < 0)
        goto out;
    add_labels(root, agent, &options);
    result = 0;
out:
    put(file, "options", options.list);
    put(file, "places", options.places);
    put(file, "axes", axes);
    put(file, "agent", agent);
    put(file, "notices", json_incref(root->document->notices));
    free(strategy.objective);
    return result;
}

json_t *sweep_file_parse(const struct input *input, const struct sweep_overrides *overrides,
                         struct error *err)
{
    struct document document;
    json_t *file = json_object();
    if (document_parse(&document, input, err) < 0 ||
        translate(document.root, overrides, file, err) < 0) {
        json_decref(file);
        file = NULL;
    }
    document_free(&document);
    return file;
}

json_t *sweep_file_read(const char *path, const struct sweep_overrides *overrides,
                        struct error *err)
{
    if (!*path) {
        refuse(err, "--file needs the name of a sweep file, such as sweep.yaml");
        return NULL;
    }
    struct input input;
    json_t *file =
        input_read(&input, path, err) == 0 ? sweep_file_parse(&input, overrides, err) : NULL;
    input_free(&input);
    return file;
}

/* A message gives its cause before the semicolon. An option after that is only the cure. */
void sweep_file_blame(const json_t *file, struct error *err)
{
    if (!file || !err || !err->refused)
        return;
    const char *cure = strchrnul(err->text, ';'), *place = "";
    for (const char *at = err->text; !*place && (at = strstr(at, "--")) && at < cure;) {
        at += 2;
        char *name = xstrndup(at, strspn(at, "abcdefghijklmnopqrstuvwxyz-"));
        place = get_text(get(file, "places"), name);
        free(name);
    }
    if (*place)
        refuse(err, "%s: %s", place, err->text);
}
