#include "sweep/agent.h"

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/description.h"
#include "sweep/literal.h"

/* This is beside AGENT_CONFIG_FILE. */
#define JSON_FILE "wandb/sweep-config.json"

enum form { JOINED, APART, FLAGS, JSON, JSON_PATH };

static const struct macro {
    const char *word;
    enum form form;
    const char *prefix;
} macros[] = {
    {AGENT_DEFAULT_MACRO, JOINED, "--"},
    {"${args_no_hyphens}", JOINED, ""},
    {"${args_append_hydra}", JOINED, "+"},
    {"${args_override_hydra}", JOINED, "++"},
    {"${args_no_equals}", APART, "--"},
    {"${args_no_boolean_flags}", FLAGS, "--"},
    {"${args_json}", JSON},
    {"${args_json_file}", JSON_PATH},
};

int agent_check(const json_t *agent, struct error *err)
{
    const char *name;
    json_t *path;
    if (!json_is_object(agent))
        return refuse_damaged(err, "agent");
    json_object_foreach (get(agent, "paths"), name, path)
        if (!holds_texts(path, false) || json_array_size(path) > AGENT_DEEPEST)
            return refuse_damaged(err, "paths");
    return 0;
}

json_t *agent_typed_value(const json_t *agent, const char *name, const char *text)
{
    json_t *known = json_object_get(get(get(agent, "types"), name), text);
    return known ? json_incref(known) : literal_guess(text);
}

void agent_config_put(struct agent_config *config, const json_t *agent, const char *name,
                      json_t *typed, json_t *text)
{
    const json_t *path = get(get(agent, "paths"), name);
    if (!path)
        put(config->texts, name, json_incref(text));
    json_t *group = config->typed;
    for (size_t i = 0; i < json_array_size(path); i++) {
        name = text_of(json_array_get(path, i));
        if (i + 1 == json_array_size(path))
            break;
        if (!json_is_object(get(group, name)))
            put(group, name, json_object());
        group = get(group, name);
    }
    put(group, name, typed);
    json_decref(text);
}

const char *agent_macro(size_t index)
{
    return index < LENGTH(macros) ? macros[index].word : NULL;
}

static const struct macro *find_macro(const char *word)
{
    for (size_t i = 0; i < LENGTH(macros); i++)
        if (streq(macros[i].word, word))
            return &macros[i];
    return NULL;
}

bool agent_is_macro(const char *word)
{
    return find_macro(word) != NULL;
}

/* A switch from the command line stays a flag wherever the macro writes dashes. */
static void add_argument(const struct macro *macro, const char *name, const json_t *typed,
                         const json_t *text, struct strings *command)
{
    if (json_is_boolean(macro->form == FLAGS ? typed : text) && *macro->prefix == '-') {
        if (json_is_true(typed))
            strings_add_owned(command, xasprintf("--%s", name));
        return;
    }
    char *value = literal_argument(text ? text : typed);
    if (macro->form == APART) {
        strings_add_owned(command, xasprintf("%s%s", macro->prefix, name));
        strings_add(command, value);
    } else {
        strings_add_owned(command, xasprintf("%s%s=%s", macro->prefix, name, value));
    }
    free(value);
}

void agent_add_arguments(const char *word, const struct agent_config *config, const char *folder,
                         struct strings *command)
{
    const struct macro *macro = find_macro(word);
    const char *name;
    json_t *typed;
    if (macro->form == JSON)
        strings_add_owned(command, literal_text(config->typed, AS_JSON));
    else if (macro->form == JSON_PATH)
        strings_add_owned(command, xasprintf("%s/" JSON_FILE, folder));
    else
        json_object_foreach (config->typed, name, typed)
            add_argument(macro, name, typed, get(config->texts, name), command);
}

static char *config_file_text(const struct agent_config *config)
{
    json_t *file = json_object(), *typed;
    const char *name;
    put_int(file, "wandb_version", 1);
    json_object_foreach (config->typed, name, typed)
        put(file, name, json_pack("{sO}", "value", typed));
    char *text = literal_text(file, AS_YAML);
    json_decref(file);
    return text;
}

static void add_file(struct job_setup *setup, const char *folder, const char *name, char *text)
{
    char *path = xasprintf("%s/%s", folder, name);
    put_owned_text(setup->files, path, xasprintf("%s\n", text));
    free(path);
    free(text);
}

void agent_set_up(const json_t *agent, const struct agent_config *config, const char *folder,
                  struct job_setup *setup)
{
    setup->files = json_object();
    add_file(setup, folder, AGENT_CONFIG_FILE, config_file_text(config));
    add_file(setup, folder, JSON_FILE, literal_text(config->typed, AS_JSON));
    /* Values from WANDB_CONFIG_PATHS would lose to those of wandb.init(config=...). These win. */
    strings_add_owned(&setup->forced,
                      xasprintf(AGENT_CONFIG_VARIABLE "=%s/" AGENT_CONFIG_FILE, folder));
    env_set(&setup->defaults, "WANDB_MODE", "offline");
    env_set(&setup->defaults, "WANDB_DIR", folder);
    /* wandb would write its metrics only every 15 seconds, which is late for --stop-early. */
    env_set(&setup->defaults, "WANDB_X_TRANSACTION_LOG_FLUSH_INTERVAL", "1");
    if (*get_text(agent, "project"))
        env_set(&setup->defaults, "WANDB_PROJECT", get_text(agent, "project"));
    if (*get_text(agent, "entity"))
        env_set(&setup->defaults, "WANDB_ENTITY", get_text(agent, "entity"));
}
