#include "sweepfile/words.h"

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/agent.h"
#include "sweep/command.h"
#include "sweep/literal.h"
#include "sweepfile/scalar.h"

#define ENV_MACRO "${env}"
#define PROGRAM_MACRO "${program}"

struct reader {
    const struct node *root;
    json_t *file, *command;
    bool has_pass;      /* --pass takes the place of the macros for values. */
    bool has_arguments; /* The command has such a macro. */
};

static const char *macro_at(size_t index)
{
    static const char *const own[] = {ENV_MACRO, INTERPRETER_MACRO, PROGRAM_MACRO};
    return index < LENGTH(own) ? own[index] : agent_macro(index - LENGTH(own));
}

/* After -m, `program` is a module. Behind another program, it may be a file in a container. */
static bool ends_with_python(const json_t *command)
{
    bool python = false;
    for (size_t i = 0; i < json_array_size(command); i++) {
        const char *word = text_of(json_array_get(command, i));
        if (streq(word, INTERPRETER_MACRO) || skip_prefix(basename(word), "python"))
            python = true;
        else if (python ? !streq(word, "-u")
                        : !streq(word, ENV_PROGRAM) && (*word == '-' || !strchr(word, '=')))
            return false;
    }
    return python;
}

static int add_program(struct reader *reader, const struct node *source, struct error *err)
{
    const struct node *program = node_get(reader->root, "program");
    if (!program)
        return node_refuse(source, err,
                           "the file names no program; add 'program: train.py', or give a command "
                           "after --");
    if (!node_text(program, "program", err))
        return -1;
    if (ends_with_python(reader->command)) {
        json_t *script = json_object();
        put_text(script, "path", program->text);
        put_owned_text(script, "place", node_place(program));
        put(reader->file, "script", script);
    }
    json_array_append_new(reader->command, json_text(program->text));
    return 0;
}

static int add_word(struct reader *reader, const struct node *source, const char *word,
                    struct error *err)
{
    if (streq(word, PROGRAM_MACRO))
        return add_program(reader, source, err);
    if (agent_is_macro(word) && reader->has_pass)
        return 0;
    reader->has_arguments |= agent_is_macro(word);
    json_array_append_new(reader->command, json_text(streq(word, ENV_MACRO) ? ENV_PROGRAM : word));
    return 0;
}

/* Returns the macro that a whole item such as ${arg} was probably meant to be, or NULL. */
static const char *intended_macro(const char *word)
{
    char *typed = xstrndup(word + 2, strlen(word) - 3);
    struct strings names = {0};
    struct guess guess = {typed};
    const char *meant = NULL;
    for (size_t i = 0; macro_at(i); i++) {
        strings_add_owned(&names, xstrndup(macro_at(i) + 2, strlen(macro_at(i)) - 3));
        guess_offer(&guess, names.items[i]);
        meant = guess.best == names.items[i] ? macro_at(i) : meant;
    }
    strings_free(&names);
    free(typed);
    return meant;
}

/* W&B drops an unknown macro in silence. If that was a slip, every trial would run the same. */
static int add_item(struct reader *reader, const struct node *item, const char *word,
                    struct error *err)
{
    for (size_t i = 0; macro_at(i); i++) {
        if (streq(word, macro_at(i)))
            return add_word(reader, item, word, err);
        if (strstr(word, macro_at(i)))
            node_warn(item, "%s is filled in only as a whole item; give it an item of its own",
                      macro_at(i));
    }
    if (!skip_prefix(word, "${") || strchr(word, '}') != word + strlen(word) - 1 ||
        skip_prefix(word, VARIABLE_MACRO))
        return add_word(reader, item, word, err);
    const char *meant = intended_macro(word);
    if (meant)
        return node_refuse(item, err, "unknown macro %.80s; did you mean %s?", word, meant);
    node_warn(item, "%.80s is no macro, so it is left out; for a variable, write ${envvar:NAME}",
              word);
    return 0;
}

static int read_items(struct reader *reader, const struct node *command, struct error *err)
{
    if (command->kind != LIST)
        return node_refuse(command, err,
                           "command needs a list, with each word on a line that begins with '- '");
    for (const struct entry *entry = command->entries; entry != entries_end(command); entry++) {
        const struct node *item = entry->value;
        if (item->kind == MAPPING)
            return node_refuse(item, err, "YAML reads this item as a mapping; put it in quotes");
        json_t *value = node_value(item, err);
        char *word = value ? literal_argument(value) : NULL;
        int result = word ? add_item(reader, item, word, err) : -1;
        free(word);
        json_decref(value);
        if (result < 0)
            return -1;
    }
    return 0;
}

int words_read(const struct node *root, char *const *given, json_t *file, struct options *options,
               struct error *err)
{
    static char *const standard[] = {ENV_MACRO, INTERPRETER_MACRO, PROGRAM_MACRO,
                                     AGENT_DEFAULT_MACRO, NULL};
    const struct node *command = node_get(root, "command");
    struct reader reader = {root, file, json_array(), options_value(options->list, "pass") != NULL};
    put(file, "command", reader.command);
    if (given || !command || (command->kind == LIST && command->count == 0)) {
        command = NULL;
        for (char *const *word = given ? given : standard; *word; word++)
            if (add_word(&reader, root, *word, err) < 0)
                return -1;
    } else if (read_items(&reader, command, err) < 0) {
        return -1;
    }
    if (json_array_size(reader.command) == 0 ||
        agent_is_macro(text_of(json_array_get(reader.command, 0))))
        return node_refuse(command ? command : root, err,
                           "the command has no program; begin it with one, such as python");
    if (command || reader.has_arguments)
        options_offer(options, NULL, "pass", PASS_NONE);
    return 0;
}
