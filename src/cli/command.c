/* Helpers that commands call. They must not refer to the table of commands. */
#include "cli/command.h"

#include "base/alloc.h"
#include "base/text.h"
#include "cli/hints.h"
#include "model/edit.h"

const struct flag global_flags[] = {
    {"simulate", "GPUS", "use simulated GPUs, such as 4x24G (or BERTH_SIMULATE)"},
    {"remote", "HOST", "run the command on that machine, through ssh (or BERTH_REMOTE)"},
    {"help", NULL, "show this help", 'h'},
    {"version", NULL, "show berth's version"},
    {NULL},
};

static void add_flags(struct flag **all, size_t *count, const struct flag *flags)
{
    for (; flags && flags->name; flags++)
        APPEND(*all, *count) = *flags;
}

static struct flag flag_of(const struct request_option *option)
{
    return (struct flag){option->name, option->value, option->help, .passed_on = true};
}

static void add_options(struct flag **all, size_t *count, const struct request_option *options)
{
    for (; options->name; options++)
        APPEND(*all, *count) = flag_of(options);
}

struct flag *command_flags(const struct command *command)
{
    struct flag *all = NULL;
    size_t count = 0;
    if (command) {
        add_flags(&all, &count, command->flags);
        if (command->takes & TAKES_SWEEP) {
            add_options(&all, &count, sweep_option_table);
            add_options(&all, &count, objective_options);
        }
        if (command->takes & TAKES_QUEUE)
            add_options(&all, &count, queue_option_table);
        if (command->takes & TAKES_REQUEST)
            add_options(&all, &count, request_options);
        if (command->takes & TAKES_CHANGES)
            for (const struct request_option *option = NULL; (option = edit_option_after(option));)
                APPEND(all, count) = flag_of(option);
    }
    add_flags(&all, &count, global_flags);
    APPEND(all, count) = (struct flag){0};
    return all;
}

int command_id_count(const struct command *command)
{
    const char *rest = skip_prefix(command->usage + strspn(command->usage, "[("), "ID");
    return !rest ? 0 : skip_prefix(rest, "...") ? MANY : 1;
}

int refuse_unknown_option(const struct command *command, const char *word, struct error *err)
{
    struct flag *flags = command_flags(command);
    char *typed = xstrndup(word, strcspn(word, "="));
    const char *name = typed + strspn(typed, "-"), *meant = hint_option(name, flags);
    const struct request_option *fixed = request_option_find(name);
    if (fixed && command && command->takes & TAKES_CHANGES)
        refuse_fixed_option(fixed, err);
    else if (meant)
        refuse(err, "unknown option %s; did you mean --%s?", typed, meant);
    else if (command && command->takes & TAKES_SWEEP && *name && strchr(word, '='))
        refuse(err, "unknown option %s; to vary a parameter, write it without dashes: %.80s", typed,
               word + strspn(word, "-"));
    else if (!command)
        refuse(err, "unknown option %s; a command's options come after its name", typed);
    else
        refuse(err, "unknown option %s; 'berth %s --help' lists them%s", typed, command->name,
               command->takes & TAKES_WORDS ? ", and your command's own go after --" : "");
    free(typed);
    free(flags);
    return -1;
}

void invocation_free(struct invocation *invocation)
{
    client_destroy(invocation->client);
    json_decref(invocation->flags);
    json_decref(invocation->options);
    strings_free(&invocation->arguments);
}

bool has_option(const struct invocation *invocation, const char *option)
{
    for (size_t i = 0; i < json_array_size(invocation->options); i++)
        if (streq(text_of(json_array_get(invocation->options, i)), option))
            return true;
    return false;
}

int flag_integer(const struct invocation *invocation, const char *name, int64_t least,
                 int64_t *value, struct error *err)
{
    if (!has_flag(invocation, name))
        return 0;
    char *what = xasprintf("--%s", name);
    int result =
        parse_integer(what, get_text(invocation->flags, name), least, INT32_MAX, value, err);
    free(what);
    return result;
}

int check_ids_or_all(const struct invocation *invocation, struct error *err)
{
    if (has_flag(invocation, "all") != (invocation->arguments.count > 0))
        return 0;
    return refuse(err, "give either ids or --all; the form is: berth %s %s",
                  invocation->command->name, invocation->command->usage);
}
