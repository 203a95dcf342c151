/* What the tests of trials share: sweeps as text that is easy to compare, and scratch files. */
#pragma once

#include "unit.h"

#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "sweep/trials.h"

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})
#define OPTIONS(...) (&(struct sweep_options){__VA_ARGS__})
#define SEED(seed) .has_seed = true, .sample_seed = (seed)

/* Takes over the description, and passes it through its stored form. */
static inline struct trials *reopen(json_t *description, const struct error *why_none)
{
    if (!description)
        fail_msg("refused: %s", why_none->text);
    char *text = json_to_text(description);
    json_t *stored = json_read(text, strlen(text), NULL);
    struct trials *trials = trials_create(stored, NULL);
    assert_non_null(trials);
    json_decref(stored);
    json_decref(description);
    free(text);
    return trials;
}

static inline struct trials *sweep(char **params, char **command, struct sweep_options *options)
{
    struct error err;
    return reopen(trials_describe_sweep(params, command, options, &err), &err);
}

/* `expected` has a bar between arguments and a line for each trial. Destroys the trials. */
static inline void assert_commands(struct trials *trials, const char *expected)
{
    struct buffer text = {0};
    for (int64_t i = 0; i < trials_count(trials); i++) {
        struct strings command = {0};
        trials_command(trials, i, (struct trial){"7.1", "/jobs/7.1"}, &command);
        for (size_t j = 0; j < command.count; j++)
            buffer_printf(&text, "%s%s", j ? "|" : i ? "\n" : "", command.items[j]);
        strings_free(&command);
    }
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
    trials_destroy(trials);
}

static inline struct error refusal(char **params, struct sweep_options *options)
{
    struct error err = {0};
    if (trials_describe_sweep(params, WORDS("x"), options, &err))
        fail_msg("%s was accepted", params[0]);
    assert_true(err.refused);
    return err;
}

/* Creates a file that needs no clean-up. Its path is valid until the next call. */
static inline const char *scratch_file(const void *bytes, size_t length)
{
    static FILE *file;
    static char path[32];
    if (file)
        fclose(file);
    file = tmpfile();
    assert_non_null(file);
    assert_int_equal(write_all(fileno(file), bytes, length), 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    return path;
}
