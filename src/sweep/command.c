#include "sweep/command.h"

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/description.h"
#include "sweep/quote.h"

#define DEFAULT_PASS "--{name}={value}"
#define HYDRA_FOLDER "hydra.run.dir"

/* The text that replaces {name}. */
struct placeholder {
    const char *name, *text;
    const json_t *value; /* That of a parameter. */
    bool used;
};

/* Every list of placeholders begins with berth's own. */
enum { BUILT_INS = 2 };
#define BUILT_INS_OF(trial) [0] = {"berth.id", (trial)->id}, [1] = {"berth.dir", (trial)->folder}

static struct placeholder *placeholder_at(const char *text, struct placeholder *slots, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *end = skip_prefix(text + 1, slots[i].name);
        if (end && *end == '}')
            return &slots[i];
    }
    return NULL;
}

static char *substitute_with(void add(struct buffer *, const char *), const char *text,
                             struct placeholder *slots, size_t count)
{
    struct buffer out = {0};
    for (const char *c = text; *c; c++) {
        bool opens = *c == '{' && (c == text || c[-1] != '$');
        struct placeholder *slot = opens ? placeholder_at(c, slots, count) : NULL;
        if (slot) {
            add(&out, slot->text);
            slot->used = true;
            c += strlen(slot->name) + 1;
        } else {
            buffer_add_char(&out, *c);
        }
    }
    return buffer_take(&out);
}

static char *substitute(const char *text, struct placeholder *slots, size_t count)
{
    return substitute_with(buffer_add_text, text, slots, count);
}

static bool is_hydra(const char *pass)
{
    return streq(pass, "hydra");
}

static const char *pass_of(const json_t *description)
{
    const char *pass = json_string_value(get(description, "pass"));
    return pass ? pass : DEFAULT_PASS;
}

json_t *values_to_params(const json_t *values)
{
    json_t *params = json_object(), *value;
    const char *name;
    json_object_foreach ((json_t *)values, name, value)
        if (json_is_boolean(value))
            put_text(params, name, json_is_true(value) ? "on" : "off");
        else if (json_is_string(value))
            put(params, name, json_incref(value));
    return params;
}

int command_check(const json_t *description, struct error *err)
{
    const char *pass = pass_of(description);
    if (!holds_texts(get(description, "command"), false))
        return refuse(err, "there is no command to run; give one after --");
    if (get(description, "agent") && agent_check(get(description, "agent"), err) < 0)
        return -1;
    if (is_hydra(pass) || streq(pass, PASS_NONE))
        return 0;
    struct placeholder value = {"value", ""};
    free(substitute(pass, &value, 1));
    if (!value.used)
        return refuse(err,
                      "--pass '%.80s' has no {value}; give a template such as "
                      "'--{name} {value}', or the word hydra or none",
                      pass);
    return 0;
}

static void add_by_template(const char *pass, const char *name, const char *value,
                            const struct trial *trial, struct strings *command)
{
    struct placeholder slots[] = {BUILT_INS_OF(trial), {"name", name}, {"value", value}};
    struct strings words = {0};
    strings_split(&words, pass, " ");
    for (size_t i = 0; i < words.count; i++)
        strings_add_owned(command, substitute(words.items[i], slots, LENGTH(slots)));
    strings_free(&words);
}

static void add_override(const char *name, const char *value, struct strings *command)
{
    struct buffer word = {0};
    buffer_printf(&word, "%s=", name);
    quote_for_hydra(&word, value);
    strings_add_owned(command, buffer_take(&word));
}

static bool sets_hydra_folder(char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(words[i], HYDRA_FOLDER "="))
            return true;
    return false;
}

/* A switch takes its dashes from the template, so -{name} {value} gives -amp. */
static char *switch_text(const char *name, bool on, const char *pass)
{
    if (is_hydra(pass))
        return xstrdup(on ? "true" : "false");
    if (!on)
        return xstrdup("");
    int dashes = strspn(pass, "-");
    if (!skip_prefix(pass + dashes, "{name}"))
        return xasprintf("--%s", name);
    return xasprintf("%.*s%s", dashes, pass, name);
}

static char *value_text(const char *name, const json_t *value, const char *pass,
                        const struct trial *trial)
{
    if (json_is_boolean(value))
        return switch_text(name, json_is_true(value), pass);
    struct placeholder own[] = {BUILT_INS_OF(trial)};
    return substitute(text_of(value), own, BUILT_INS);
}

static size_t slot_count(const struct trial *trial)
{
    return BUILT_INS + json_object_size(trial->values);
}

/* A switch that is off leaves no empty argument behind. */
static void add_word(const char *word, const struct trial *trial, struct placeholder *slots,
                     struct strings *command)
{
    char *filled = substitute(word, slots, slot_count(trial));
    const struct placeholder *slot =
        *word && !*filled ? placeholder_at(word, slots, slot_count(trial)) : NULL;
    if (slot && json_is_boolean(slot->value) && command->count > 0)
        free(filled);
    else
        strings_add_owned(command, filled);
}

/* The caller frees the array, and `texts`, which holds the parameters' values. */
static struct placeholder *placeholders_of(const struct trial *trial, const char *pass,
                                           struct strings *texts)
{
    struct placeholder own[] = {BUILT_INS_OF(trial)};
    struct placeholder *slots = xcalloc(slot_count(trial), sizeof *slots),
                       *next = slots + BUILT_INS;
    memcpy(slots, own, sizeof own);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)trial->values, name, value) {
        char *text = value_text(name, value, pass, trial);
        strings_add_owned(texts, text);
        *next++ = (struct placeholder){name, text, value};
    }
    return slots;
}

char *command_expand(const json_t *description, const char *text, const struct trial *trial)
{
    struct strings texts = {0};
    struct placeholder *slots = placeholders_of(trial, pass_of(description), &texts);
    char *filled = substitute(text, slots, slot_count(trial));
    strings_free(&texts);
    free(slots);
    return filled;
}

/* Returns a copy of a typed value, with berth's own placeholders filled in. */
static json_t *fill_typed(const json_t *typed, const struct trial *trial)
{
    if (json_is_string(typed))
        return json_owned_text(value_text("", typed, "", trial));
    json_t *copy = json_is_object(typed) ? json_object() : json_copy((json_t *)typed), *item;
    const char *key;
    json_object_foreach ((json_t *)typed, key, item)
        put(copy, key, fill_typed(item, trial));
    for (size_t i = 0; i < json_array_size(typed); i++)
        json_array_set_new(copy, i, fill_typed(json_array_get(typed, i), trial));
    return copy;
}

/* `placed` is NULL, or the placeholders of a command, and those that it used are left out. */
static struct agent_config config_of(const json_t *agent, const struct trial *trial,
                                     const struct placeholder *placed)
{
    struct agent_config config = {json_object(), json_object()};
    size_t slot = BUILT_INS;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)trial->values, name, value) {
        if ((placed && placed[slot++].used) || json_is_null(value))
            continue;
        json_t *typed = json_is_boolean(value) ? json_incref(value)
                                               : agent_typed_value(agent, name, text_of(value));
        agent_config_put(&config, agent, name, fill_typed(typed, trial), fill_typed(value, trial));
        json_decref(typed);
    }
    return config;
}

static void config_free(struct agent_config *config)
{
    json_decref(config->typed);
    json_decref(config->texts);
}

static void add_macro(const char *macro, const json_t *agent, const struct trial *trial,
                      const struct placeholder *placed, struct strings *command)
{
    struct agent_config config = config_of(agent, trial, placed);
    agent_add_arguments(macro, &config, trial->folder, command);
    config_free(&config);
}

void command_set_up(const json_t *description, const struct trial *trial, struct job_setup *setup)
{
    const json_t *agent = get(description, "agent");
    if (!agent)
        return;
    struct agent_config config = config_of(agent, trial, NULL);
    agent_set_up(agent, &config, trial->folder, setup);
    config_free(&config);
}

void command_build(const json_t *description, const struct trial *trial, struct strings *command)
{
    const json_t *words = get(description, "command"), *agent = get(description, "agent");
    const char *pass = pass_of(description);
    size_t first = command->count;
    struct strings texts = {0};
    struct placeholder *slots = placeholders_of(trial, pass, &texts);

    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = text_of(json_array_get(words, i));
        if (agent && agent_is_macro(word))
            add_macro(word, agent, trial, NULL, command);
        else
            add_word(word, trial, slots, command);
    }
    if (agent && !get(description, "pass")) {
        add_macro(AGENT_DEFAULT_MACRO, agent, trial, slots, command);
        pass = PASS_NONE;
    }

    for (struct placeholder *slot = slots + BUILT_INS; slot < slots + slot_count(trial); slot++) {
        if (slot->used || json_is_null(slot->value) || streq(pass, PASS_NONE))
            continue;
        if (is_hydra(pass))
            add_override(slot->name, slot->text, command);
        else if (!json_is_boolean(slot->value))
            add_by_template(pass, slot->name, slot->text, trial, command);
        else if (*slot->text)
            strings_add(command, slot->text);
    }
    if (is_hydra(pass) && !sets_hydra_folder(command->items + first, command->count - first))
        add_override(HYDRA_FOLDER, trial->folder, command);
    strings_free(&texts);
    free(slots);
}

void command_build_line(const char *line, const struct trial *trial, struct strings *command)
{
    struct placeholder own[] = {BUILT_INS_OF(trial)};
    strings_add_all(command, (char *[]){COMMAND_SHELL, NULL});
    strings_add_owned(command, substitute_with(quote_for_sh, line, own, BUILT_INS));
}
