/* What the tests of sweep files share: a file as text, and its parts as text again. */
#pragma once

#include "../sweep/fixture.h"

#include "sweepfile/sweep_file.h"

/* Each is two lines long. */
#define GRID "program: t.py\nmethod: grid\n"
#define RANDOM "program: t.py\nmethod: random\n"

#define ONE_PARAMETER "parameters: {x: {values: [1, 2]}}\n"

struct typed {
    char **options, **params, **command;
};

static inline json_t *try_file(const char *text, struct typed typed, struct error *err)
{
    static const struct request_option own[] = {{"max-trials", "N"}, {"pass", "FORM"}, {NULL}};
    static const struct request_option *const tables[] = {request_options, objective_options, own,
                                                          NULL};
    json_t *options = json_from_strings(typed.options),
           *axes = trials_describe_axes(typed.params, err);
    json_t *file =
        sweep_file_parse(&(struct input){"f", (char *)text},
                         &(struct sweep_overrides){options, axes, typed.command, tables}, err);
    json_decref(options);
    json_decref(axes);
    return file;
}

static inline json_t *read_text(const char *text, struct typed typed)
{
    struct error err;
    json_t *file = try_file(text, typed, &err);
    if (!file)
        fail_msg("refused: %s", err.text);
    return file;
}

static inline void assert_refused(const char *text, const char *message)
{
    struct error err = {0};
    if (try_file(text, (struct typed){0}, &err))
        fail_msg("accepted: %s", text);
    assert_true(err.refused);
    assert_contains(err.text, message);
}

static inline void assert_warns(const char *text, struct typed typed, const char *message)
{
    json_t *file = read_text(text, typed);
    char *notices = json_to_text(get(file, "notices"));
    assert_contains(notices, message);
    free(notices);
    json_decref(file);
}

static inline struct trials *trials_of(const char *text, struct typed typed)
{
    json_t *file = read_text(text, typed), *option;
    struct sweep_options options = {.axes = get(file, "axes"), .agent = get(file, "agent")};
    struct strings command = {0};
    size_t i;
    json_array_foreach (get(file, "options"), i, option)
        if (skip_prefix(text_of(option), "pass="))
            options.pass = skip_prefix(text_of(option), "pass=");
    json_to_strings(get(file, "command"), &command);
    struct trials *trials = sweep(NULL, command.items, &options);
    strings_free(&command);
    json_decref(file);
    return trials;
}
