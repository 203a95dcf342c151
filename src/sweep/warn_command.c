/* Finds commands that would not see their parameters, and placeholders that nothing fills in. */
#include "sweep/warnings.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/command.h"
#include "sweep/shell_review.h"
#include "sweep/shell_token.h"

enum { MOST_WARNINGS = 8, SHORTEST_TYPO = 4 };

struct batch_text {
    struct strings words;
    json_t *params; /* Each name leads to whether the command has a {name} for it. */
    const char *pass;
    json_t *notices;
};

void add_warning(json_t *notices, char *text)
{
    json_t *line = json_owned_text(xasprintf("warning: %s", text));
    size_t warnings = 0;
    bool is_new = true;
    for (size_t i = 0; i < json_array_size(notices); i++) {
        warnings += skip_prefix(text_of(json_array_get(notices, i)), "warning: ") != NULL;
        is_new &= !json_equal(json_array_get(notices, i), line);
    }
    if (is_new && warnings < MOST_WARNINGS)
        json_array_append(notices, line);
    json_decref(line);
    free(text);
}

/* Returns a copy of what the next pair of braces holds and moves past them, or returns NULL. */
static char *next_placeholder(const char *text, const char **at)
{
    for (const char *open; (open = strchr(*at, '{'));) {
        size_t length = strcspn(open + 1, "{}");
        *at = open + 1 + length;
        if (**at == '}' && (open == text || open[-1] != '$'))
            return xstrndup(open + 1, length);
    }
    return NULL;
}

static bool is_built_in(const char *name)
{
    return streq(name, "berth.dir") || streq(name, "berth.id");
}

static void check_built_ins(const struct batch_text *batch, const char *text)
{
    const char *at = text;
    for (char *name; (name = next_placeholder(text, &at)); free(name)) {
        const char *start = name + strspn(name, " ");
        if (skip_prefix(name, "berth.after.") && !get(batch->params, AFTER_FOLDER) &&
            !get(batch->params, name))
            add_warning(
                batch->notices,
                xasprintf(
                    "berth fills in {%.80s} only with --after-each, so it is passed on as it is",
                    name));
        else if (strncasecmp(start, "berth", strlen("berth")) == 0 && start[strlen("berth")] &&
                 strchr("._-", start[strlen("berth")]) && !is_built_in(name) &&
                 !json_object_get(batch->params, name))
            add_warning(
                batch->notices,
                xasprintf("berth does not fill in {%.80s}, so it is passed on as it is; "
                          "write {berth.dir} for the job's folder or {berth.id} for its id%s",
                          name,
                          get(batch->params, AFTER_FOLDER) ? ", or {" AFTER_FOLDER "} or {" AFTER_ID
                                                             "} for its trial's"
                                                           : ""));
    }
}

/* Returns the parameter, not yet in the command, for which `typed` is probably a slip, or NULL. */
static const char *intended_param(const struct batch_text *batch, const char *typed)
{
    struct guess guess = {typed};
    const char *name;
    json_t *placed;
    json_object_foreach (batch->params, name, placed) {
        if (json_is_true(placed))
            continue;
        if (strcasecmp(name, typed) == 0)
            return name;
        if (strlen(name) >= SHORTEST_TYPO)
            guess_offer(&guess, name);
    }
    return guess.distance <= 2 ? guess.best : NULL;
}

static void check_slips(const struct batch_text *batch, const char *word)
{
    const char *at = word, *meant;
    for (char *name; (name = next_placeholder(word, &at)); free(name))
        if (!json_object_get(batch->params, name) && (meant = intended_param(batch, name)))
            add_warning(batch->notices,
                        xasprintf("no parameter is named %.80s, so {%.80s} is passed on as it is; "
                                  "did you mean {%s}?",
                                  name, name, meant));
}

static void mark_placed(struct batch_text *batch, const char *word)
{
    const char *at = word;
    for (char *name; (name = next_placeholder(word, &at)); free(name))
        if (json_object_get(batch->params, name))
            put_bool(batch->params, name, true);
}

/* Returns the index of the script, if the program at `index` is given one with -c. Else 0. */
static size_t find_script(const struct strings *words, size_t index)
{
    bool has_script = false;
    while (++index < words->count && *words->items[index] && strchr("-+", *words->items[index])) {
        const char *option = words->items[index];
        if (option[1] == '-')
            continue;
        /* Python's -m and -W may have their values in the same word. */
        has_script |= option[strcspn(option, "cmWX")] == 'c';
        index += strpbrk(option, "oO") != NULL; /* That option has a value. */
    }
    return has_script && index < words->count ? index : 0;
}

static bool reads_argument(const char *script, size_t position)
{
    char *plain = xasprintf("$%zu", position), *braced = xasprintf("${%zu", position);
    bool reads = strstr(script, plain) || strstr(script, braced);
    free(plain);
    free(braced);
    return reads;
}

/* Whether the script can see every argument from $1 on. */
static bool reads_all_arguments(const char *script)
{
    static const char *const signs[] = {"$@", "$*", "${@", "${*", "${!", "shift", "getopts"};
    for (size_t i = 0; i < LENGTH(signs); i++)
        if (strstr(script, signs[i]))
            return true;
    return fnmatch("*for +([[:alnum:]_])?(;) do*", script, FNM_EXTMATCH) == 0;
}

static size_t words_per_param(const char *pass)
{
    struct strings words = {0};
    strings_split(&words, pass ? pass : "", " ");
    size_t count = MAX(words.count, 1);
    strings_free(&words);
    return count;
}

/* The words after a shell's script become its $0, $1 and so on. */
static void check_shell_sees(const struct batch_text *batch, size_t script_index)
{
    const char *script = batch->words.items[script_index], *name;
    size_t position = batch->words.count - script_index - 1, width = words_per_param(batch->pass);
    bool reads_all = reads_all_arguments(script);
    json_t *placed;
    json_object_foreach (batch->params, name, placed) {
        if (json_is_true(placed))
            continue;
        if (reads_all && position == 0 && !reads_argument(script, 0))
            add_warning(batch->notices,
                        xasprintf("%s becomes the shell's $0, which \"$@\" leaves out; add a word "
                                  "such as sh after the script, or write {%s} in it",
                                  name, name));
        else if (!reads_all && !reads_argument(script, position + width - 1))
            add_warning(batch->notices,
                        xasprintf("the shell's script never sees %s, which berth adds after it; "
                                  "write {%s} in the script",
                                  name, name));
        position += width;
    }
}

/* Code that imports anything may read its arguments there. */
static void check_python_sees(const struct batch_text *batch, const char *code)
{
    const char *name;
    json_t *placed;
    json_object_foreach (batch->params, name, placed)
        if (!json_is_true(placed) && !strstr(code, "import") && !strstr(code, "exec"))
            add_warning(batch->notices,
                        xasprintf("the code after -c never sees %s, which berth adds after it; "
                                  "write {%s} in the code",
                                  name, name));
}

/* The shell may follow other programs, as in `env A=1 bash -c ...`. */
static void check_scripts(const struct batch_text *batch)
{
    for (size_t i = 0; i < batch->words.count; i++) {
        const char *program = batch->words.items[i];
        bool is_shell = is_shell_program(program);
        bool is_python = skip_prefix(basename(program), "python");
        size_t script = is_shell || is_python ? find_script(&batch->words, i) : 0;
        if (!script)
            continue;
        if (is_python) {
            check_python_sees(batch, batch->words.items[script]);
            return;
        }
        check_shell_sees(batch, script);
        /* A shell behind another program may be a container's, which need not be like ours. */
        struct shell_review review =
            shell_review_script(batch->words.items[script], i == 0 && shell_is_dash(program));
        if (review.fault || review.doubt)
            add_warning(batch->notices, xasprintf("the shell's script %s",
                                                  review.fault ? review.fault : review.doubt));
        return;
    }
}

/* Only the first line with each doubt is named. */
static void check_lines(const struct batch_text *batch, const json_t *lines)
{
    bool for_dash = shell_is_dash(SHELL_PATH);
    json_t *named = json_object();
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const char *line = text_of(json_array_get(lines, i));
        const char *doubt = shell_review_line(line, for_dash).doubt;
        check_built_ins(batch, line);
        if (doubt && !get(named, doubt)) {
            put_bool(named, doubt, true);
            add_warning(batch->notices, xasprintf("the line '%.60s' %s", line, doubt));
        }
    }
    json_decref(named);
}

void warn_of_commands(const json_t *description, const json_t *inherited, json_t *notices)
{
    struct batch_text batch = {.params = json_object(),
                               .pass = json_string_value(get(description, "pass")),
                               .notices = notices};
    json_t *axes = get(description, "axes"), *axis, *item;
    size_t i, j;
    json_to_strings(get(description, "command"), &batch.words);
    json_array_foreach (axes, i, axis)
        json_array_foreach (get(axis, "names"), j, item)
            put_bool(batch.params, text_of(item), false);
    json_array_foreach (inherited, i, item)
        put_bool(batch.params, text_of(item), false);
    for (i = 0; i < batch.words.count; i++)
        mark_placed(&batch, batch.words.items[i]);

    for (i = 0; i < batch.words.count; i++) {
        check_built_ins(&batch, batch.words.items[i]);
        check_slips(&batch, batch.words.items[i]);
    }
    json_array_foreach (axes, i, axis)
        json_array_foreach (get(axis, "values"), j, item)
            check_built_ins(&batch, text_of(item));
    check_built_ins(&batch, batch.pass ? batch.pass : "");
    if (batch.pass && streq(batch.pass, PASS_NONE))
        json_object_clear(batch.params); /* berth adds none of them to the command. */
    check_scripts(&batch);
    if (get(description, "lines"))
        check_lines(&batch, get(description, "lines"));
    strings_free(&batch.words);
    json_decref(batch.params);
}

void warn_of_variables(const json_t *options, json_t *notices)
{
    for (size_t i = 0; i < json_array_size(options); i++) {
        const char *entry = skip_prefix(text_of(json_array_get(options, i)), "env=");
        if (!entry || !strstr(entry, "{berth."))
            continue;
        add_warning(notices,
                    xasprintf("berth fills in no placeholder in --env %.80s; put env NAME=VALUE "
                              "before the command, or read $BERTH_JOB_DIR and $BERTH_JOB_ID",
                              entry));
    }
}
