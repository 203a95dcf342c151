#include "model/edit.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/limits.h"

/* Each of these is compared with every option. The changes of single variables do not count. */
enum { MOST_CHANGES = 200 };

static const struct request_option max_trials = {
    "max-trials", "N", "let a search run this many trials in all", .scope = EDIT_BATCH};
static const struct request_option unset = {"unset", "OPTION,...",
                                            "drop options, such as timeout or env=NAME"};

const struct request_option *edit_option_after(const struct request_option *option)
{
    if (option == &max_trials || option == &unset)
        return option == &max_trials ? &unset : NULL;
    for (option = option ? option + 1 : request_options; option->name; option++)
        if (option->scope != EDIT_NEVER)
            return option;
    return &max_trials;
}

/* Returns the option that a change sets or drops. */
static const char *subject_of(const char *change)
{
    const char *dropped = option_value(change, unset.name);
    return dropped ? dropped + strspn(dropped, "-") : change;
}

static const struct request_option *option_of(const json_t *change)
{
    return option_value(text_of(change), max_trials.name)
               ? &max_trials
               : request_option_find(subject_of(text_of(change)));
}

/* Returns the name of the variable that an option or a change is about, or NULL. */
static char *variable_of(const json_t *change)
{
    const char *value = option_value(subject_of(text_of(change)), "env");
    return value && *value ? xstrndup(value, strcspn(value, "=")) : NULL;
}

/* Returns the changes that are not of one variable. The others' names become keys of `names`. */
static json_t *set_variables_apart(const json_t *changes, json_t *names)
{
    json_t *others = json_array(), *change;
    size_t i;
    json_array_foreach (changes, i, change) {
        char *name = variable_of(change);
        if (name)
            put_bool(names, name, true);
        else
            json_array_append(others, change);
        free(name);
    }
    return others;
}

int refuse_fixed_option(const struct request_option *option, struct error *err)
{
    return refuse(err, "--%s cannot be changed; %s", option->name,
                  streq(option->name, "hold") ? "use 'berth hold' and 'berth release'"
                                              : "cancel the work, and submit it again");
}

static int check_change(const json_t *change, struct error *err)
{
    const struct request_option *option = option_of(change);
    const char *subject = subject_of(text_of(change));
    bool unsets = subject != text_of(change);
    if (unsets && streq(subject, max_trials.name))
        return refuse(err, "a search always has a --max-trials; give it another number");
    if (!option)
        return refuse(err, "%s--%.*s cannot be changed; 'berth edit --help' lists what can",
                      unsets ? "--unset: " : "", (int)strcspn(subject, "="), subject);
    if (option->scope == EDIT_NEVER)
        return refuse_fixed_option(option, err);
    if (unsets && strchr(subject, '=') && !streq(option->name, "env"))
        return refuse(err, "--unset takes only the option's name: --unset %s", option->name);
    return 0;
}

int changes_check(const json_t *changes, struct error *err)
{
    for (size_t i = 0; i < json_array_size(changes); i++)
        if (check_change(json_array_get(changes, i), err) < 0)
            return -1;
    json_t *variables = json_object(), *others = set_variables_apart(changes, variables);
    size_t count = json_array_size(others);
    json_decref(others);
    json_decref(variables);
    if (count > MOST_CHANGES)
        return refuse(err, "an edit takes up to %d changes besides variables; give each only once",
                      MOST_CHANGES);
    return options_check_limits(changes, err);
}

const char *changes_find(const json_t *changes, unsigned scopes)
{
    for (size_t i = 0; i < json_array_size(changes); i++)
        if (option_of(json_array_get(changes, i))->scope & scopes)
            return option_of(json_array_get(changes, i))->name;
    return NULL;
}

bool changes_affect(const json_t *changes, const char *name)
{
    for (size_t i = 0; i < json_array_size(changes); i++)
        if (streq(option_of(json_array_get(changes, i))->name, name))
            return true;
    return false;
}

json_t *changes_within(const json_t *changes, unsigned scopes)
{
    json_t *within = json_array(), *change;
    size_t i;
    json_array_foreach (changes, i, change)
        if (option_of(change)->scope & scopes)
            json_array_append(within, change);
    return within;
}

/* Whether the value of --gpus is 0 or a fraction. Neither goes with --gpu-mem. */
static bool is_below_one_gpu(const char *option)
{
    struct request request;
    json_t *options = json_pack("[o]", json_text(option));
    request_parse(&request, options, NULL);
    bool below = request.gpus == 0 || request.fraction > 0;
    request_free(&request);
    json_decref(options);
    return below;
}

/* `name` is that of the option. The change is not of one variable. */
static bool replaces(const char *change, const char *option, const char *name)
{
    const char *subject = subject_of(change), *value = option_value(subject, name);
    bool sets = subject == change;
    if (streq(change, option))
        return true;
    if (value)
        return !sets || !skip_prefix(name, "metric");
    if (option_value(change, "gpus"))
        return streq(name, "gpu-mem") ||
               (streq(change, "gpus=0") && (streq(name, "devices") || streq(name, "peers")));
    if (option_value(change, "gpu-mem"))
        return streq(name, "gpus") && is_below_one_gpu(option);
    return option_value(change, "devices") && streq(option, "gpus=0");
}

static bool is_replaced(const json_t *option, const json_t *variables, const json_t *others)
{
    const struct request_option *known = request_option_find(text_of(option));
    char *variable = variable_of(option);
    bool replaced = variable && get(variables, variable);
    for (size_t i = 0; known && !replaced && i < json_array_size(others); i++)
        replaced = replaces(text_of(json_array_get(others, i)), text_of(option), known->name);
    free(variable);
    return replaced;
}

json_t *options_change(const json_t *options, const json_t *changes)
{
    json_t *variables = json_object(), *others = set_variables_apart(changes, variables);
    json_t *changed = json_array(), *option, *change;
    size_t i;
    json_array_foreach (options, i, option)
        if (!is_replaced(option, variables, others))
            json_array_append(changed, option);
    json_array_foreach (changes, i, change)
        if (request_option_find(text_of(change)))
            json_array_append(changed, change);
    json_decref(others);
    json_decref(variables);
    return changed;
}

json_t *options_with_timeout(const json_t *options, const char *duration)
{
    json_t *change = json_pack("[o]", duration ? json_owned_text(xasprintf("timeout=%s", duration))
                                               : json_text("unset=timeout"));
    json_t *changed = options_change(options, change);
    json_decref(change);
    return changed;
}
