/*
 * Parses the command line. Options must be spelled in full, because a new option could make an
 * abbreviation ambiguous.
 */
#include "base/alloc.h"
#include "base/text.h"
#include "cli/hints.h"

static bool takes(const struct invocation *invocation, enum takes what)
{
    return invocation->command && invocation->command->takes & what;
}

static bool matches_flag(const char *word, const struct flag *flag)
{
    if (word[1] != '-')
        return flag->letter && word[1] == flag->letter && !word[2];
    const char *rest = skip_prefix(word + 2, flag->name);
    return rest && (!*rest || *rest == '=');
}

static void collect(json_t *flags, const char *name, const char *value)
{
    if (!get(flags, name))
        put(flags, name, json_array());
    json_array_append_new(get(flags, name), json_text(value));
}

/* Returns the number of words that it consumed, or -1. */
static int read_flag(struct invocation *invocation, char **argv, struct error *err)
{
    const struct command *command = invocation->command;
    struct flag *flags = command_flags(command);
    const struct flag *flag = flags;
    while (flag->name && !matches_flag(argv[0], flag))
        flag++;
    if (command && command->hidden_flag && matches_flag(argv[0], command->hidden_flag))
        flag = command->hidden_flag;
    const char *joined = strchr(argv[0], '='), *value = joined        ? joined + 1
                                                        : flag->value ? argv[1]
                                                                      : NULL;
    int taken = flag->value && !joined ? 2 : 1;
    if (!flag->name && takes(invocation, TAKES_OTHERS))
        strings_add(&invocation->arguments, argv[0]);
    else if (!flag->name)
        taken = refuse_unknown_option(command, argv[0], err);
    else if (flag->value && (!value || (!joined && streq(value, "--"))))
        taken = refuse(err, "--%s needs a value: --%s %s", flag->name, flag->name, flag->value);
    else if (!flag->value && value)
        taken = refuse(err, "--%s takes no value", flag->name);
    else if (flag->repeats)
        collect(invocation->flags, flag->name, value);
    else if (!flag->passed_on)
        put(invocation->flags, flag->name, value ? json_text(value) : json_true());
    else
        json_array_append_new(invocation->options,
                              value ? json_owned_text(xasprintf("%s=%s", flag->name, value))
                                    : json_text(flag->name));
    free(flags);
    return taken;
}

static int read_command_name(struct invocation *invocation, const char *word, struct error *err)
{
    if (streq(word, "help")) {
        put_bool(invocation->flags, "help", true);
        return 0;
    }
    for (const struct command *const *command = commands; *command; command++)
        if (streq((*command)->name, word)) {
            invocation->command = *command;
            return 0;
        }
    const char *meant = hint_command(word, commands);
    if (meant)
        return refuse(err, "unknown command '%s'; did you mean '%s'?", word, meant);
    return refuse(err, "unknown command '%s'; 'berth --help' lists them", word);
}

static int check_arguments(const struct invocation *invocation, struct error *err)
{
    const struct command *command = invocation->command;
    int count = invocation->arguments.count;
    if (!command || has_flag(invocation, "help"))
        return 0;
    if (count < command->least_arguments && command_id_count(command) > 0)
        return refuse(err, "%s needs an id from 'berth ls', or 'last'; the form is: berth %s %s",
                      command->name, command->name, command->usage);
    if (count < command->least_arguments)
        return refuse(err, "%s needs an argument; the form is: berth %s %s", command->name,
                      command->name, command->usage);
    if (count > command->most_arguments)
        return refuse(err, "unexpected '%s'; the form is: berth %s %s",
                      invocation->arguments.items[command->most_arguments], command->name,
                      command->usage);
    return 0;
}

int invocation_parse(struct invocation *invocation, char **argv, struct error *err)
{
    *invocation = (struct invocation){.flags = json_object(), .options = json_array()};
    for (int taken; *argv && !invocation->words; argv += taken) {
        const struct command *command = invocation->command;
        bool takes_words = takes(invocation, TAKES_WORDS);
        taken = 1;
        if (streq(*argv, "--") && takes_words)
            invocation->words = argv + 1;
        else if (streq(*argv, "--") && takes(invocation, TAKES_OTHERS))
            for (; argv[taken]; taken++)
                strings_add(&invocation->arguments, argv[taken]);
        else if (streq(*argv, "--"))
            continue;
        else if (**argv == '-' && (*argv)[1])
            taken = read_flag(invocation, argv, err);
        else if (!command)
            taken = read_command_name(invocation, *argv, err) < 0 ? -1 : 1;
        else if (takes_words && (int)invocation->arguments.count == command->most_arguments)
            /* The -- is optional once the command has all its arguments. */
            invocation->words = argv;
        else
            strings_add(&invocation->arguments, *argv);
        if (taken < 0)
            return -1;
    }
    return check_arguments(invocation, err);
}
