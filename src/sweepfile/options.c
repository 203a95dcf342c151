#include "sweepfile/options.h"

#include "base/alloc.h"
#include "base/text.h"
#include "sweepfile/scalar.h"

struct section {
    const struct request_option *const *tables;
    json_t *list;   /* The section's own options. */
    json_t *places; /* The place of each, by name. */
};

const char *options_objective(const json_t *list)
{
    const char *value = options_value(list, "optimize");
    return value ? value : options_value(list, "rank-by");
}

void options_offer(struct options *options, const struct node *source, const char *name,
                   const char *value)
{
    if (options_value(options->list, name))
        return;
    json_array_insert_new(options->list, 0, json_owned_text(xasprintf("%s=%s", name, value)));
    if (source)
        put_owned_text(options->places, name, node_place(source));
}

/* Each of these is given once for each NAME=VALUE. */
static bool takes_pairs(const char *option)
{
    return option_value(option, "env") || option_value(option, "metric");
}

static int find_option(const struct section *section, const struct node *key,
                       const struct request_option **found, struct error *err)
{
    static const char *const of_invocation[] = {"dry-run", "json", "remote", "simulate", "file"};
    char *name = xstrdup(key->text + strspn(key->text, "-"));
    for (char *c = name; (c = strchr(c, '_'));)
        *c = '-';
    struct guess guess = {name};
    bool is_of_invocation = false;
    *found = NULL;
    for (size_t i = 0; i < LENGTH(of_invocation); i++)
        is_of_invocation |= streq(name, of_invocation[i]);
    for (size_t i = 0; section->tables[i]; i++)
        for (const struct request_option *option = section->tables[i]; option->name; option++) {
            guess_offer(&guess, option->name);
            *found = streq(option->name, name) ? option : *found;
        }
    if (is_of_invocation)
        node_refuse(key, err, "--%s is no part of the sweep; give it on the command line", name);
    else if (!*found && guess.best)
        node_refuse(key, err, "unknown option '%.80s'; did you mean '%s'?", key->text, guess.best);
    else if (!*found)
        node_refuse(key, err, "unknown option '%.80s'; 'berth sweep --help' lists them", key->text);
    free(name);
    return *found ? 0 : -1;
}

/* The client and the daemon check the rest, and sweep_file_blame() then names the line. */
static int add_option(struct section *section, const struct request_option *option,
                      const struct node *source, const char *value, struct error *err)
{
    struct request scratch = {0};
    struct error why;
    int result = option->set ? option->set(&scratch, value, &why) : 0;
    request_free(&scratch);
    if (result < 0)
        return node_refuse(source, err, "%s", why.text);
    json_array_append_new(section->list, json_owned_text(xasprintf("%s=%s", option->name, value)));
    return 0;
}

static int read_switch(struct section *section, const struct request_option *option,
                       const struct entry *entry, struct error *err)
{
    json_t *value = node_value(entry->value, NULL);
    bool valid = json_is_boolean(value);
    if (json_is_true(value))
        json_array_append_new(section->list, json_text(option->name));
    json_decref(value);
    return valid
               ? 0
               : node_refuse(entry->key, err, "%s is a switch; write true or false", option->name);
}

static int read_pairs(struct section *section, const struct request_option *option,
                      const struct node *pairs, struct error *err)
{
    for (const struct entry *pair = pairs->entries; pair != entries_end(pairs); pair++) {
        if (pair->value->kind != SCALAR && !node_text(pair->value, pair->key->text, err))
            return -1;
        char *value = xasprintf("%s=%s", pair->key->text, pair->value->text);
        int result = add_option(section, option, pair->key, value, err);
        free(value);
        if (result < 0)
            return -1;
    }
    return 0;
}

/* An option whose items may hold commas is given once for each. Any other takes them joined. */
static int read_list(struct section *section, const struct request_option *option,
                     const struct node *list, struct error *err)
{
    bool repeats = takes_pairs(option->name) || streq(option->name, "metrics-from");
    struct buffer joined = {0};
    int result = 0;
    for (size_t i = 0; result == 0 && i < list->count; i++) {
        const struct node *item = list->entries[i].value;
        if (!node_text(item, option->name, err))
            result = -1;
        else if (repeats)
            result = add_option(section, option, item, item->text, err);
        else
            buffer_printf(&joined, "%s%s", i ? "," : "", item->text);
    }
    if (result == 0 && joined.length > 0)
        result = add_option(section, option, list, joined.data, err);
    buffer_free(&joined);
    return result;
}

/* A value is the text as it was written, so `rungs: 3:2` is not the number 182. */
static int read_option(struct section *section, const struct entry *entry, struct error *err)
{
    const struct request_option *option;
    const struct node *value = entry->value;
    if (find_option(section, entry->key, &option, err) < 0)
        return -1;
    if (get(section->places, option->name))
        return node_refuse(entry->key, err, "%s is given twice; keep one", option->name);
    put_owned_text(section->places, option->name, node_place(entry->key));
    if (!option->value)
        return read_switch(section, option, entry, err);
    if (value->kind == LIST)
        return read_list(section, option, value, err);
    if (value->kind == MAPPING && takes_pairs(option->name))
        return read_pairs(section, option, value, err);
    return node_text(value, option->name, err)
               ? add_option(section, option, value, value->text, err)
               : -1;
}

static bool parses(const char *first, const char *second)
{
    struct request request;
    json_t *list = json_from_strings((char *[]){(char *)first, (char *)second, NULL});
    int result = request_parse(&request, list, NULL);
    request_free(&request);
    json_decref(list);
    return result == 0;
}

/* Whether both set the same thing, or cannot hold together, as with gpus=0.5 and gpu-mem=auto. */
static bool overrides(const char *strong, const char *weak)
{
    size_t length = strcspn(weak, "=");
    if (takes_pairs(weak))
        length += 1 + strcspn(weak + length + 1, "=");
    if (strncmp(strong, weak, length) == 0 && (!strong[length] || strong[length] == '='))
        return true;
    return parses(strong, NULL) && parses(weak, NULL) && !parses(weak, strong);
}

/* A target belongs to one metric, and earlier sweeps are of use only to a search. */
static bool is_overridden(const char *option, const json_t *strong, const char *own_objective)
{
    const char *objective = options_objective(strong);
    if (objective && (option_value(option, "optimize") || option_value(option, "rank-by")))
        return true;
    if (objective && own_objective && option_value(option, "target") &&
        !streq(objective, own_objective))
        return true;
    if (objective && option_value(option, "learn-from") && !options_value(strong, "optimize"))
        return true;
    for (size_t i = 0; i < json_array_size(strong); i++)
        if (overrides(text_of(json_array_get(strong, i)), option))
            return true;
    return false;
}

static void add_section(struct options *options, const struct section *section,
                        const char *objective)
{
    json_t *kept = json_array(), *option;
    size_t i;
    if (options_objective(section->list))
        objective = options_objective(section->list);
    json_array_foreach (section->list, i, option) {
        if (is_overridden(text_of(option), options->list, objective))
            continue;
        char *name = xstrndup(text_of(option), strcspn(text_of(option), "="));
        if (!options_value(options->list, name))
            put_text(options->places, name, get_text(section->places, name));
        json_array_append(kept, option);
        free(name);
    }
    json_array_extend(kept, options->list);
    json_decref(options->list);
    options->list = kept;
}

int options_read_section(struct options *options, const struct node *node,
                         const struct request_option *const *tables, const char *objective,
                         struct error *err)
{
    if (node->kind != MAPPING)
        return node_refuse(node, err, "berth needs options indented below it, such as 'gpus: 2'");
    struct section section = {tables, json_array(), json_object()};
    int result = 0;
    for (size_t i = 0; result == 0 && i < node->count; i++)
        result = read_option(&section, &node->entries[i], err);
    if (result == 0)
        add_section(options, &section, objective);
    json_decref(section.list);
    json_decref(section.places);
    return result;
}
