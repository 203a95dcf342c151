/* The part of a sweep file that depends on the machine that it is submitted on. */
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "sweep/warnings.h"
#include "sweepfile/sweep_file.h"
#include "sweepfile/words.h"

static const char *variable(const struct sweep_site *site, const char *name)
{
    const char *value = env_get(&site->request->env, name);
    return value ? value : getenv(name);
}

static bool has_program(const struct sweep_site *site, const char *name, struct error *err)
{
    char *path = find_program(name, variable(site, "PATH"), site->cwd, err);
    bool found = path != NULL;
    free(path);
    return found;
}

/* W&B runs `python`. Many systems have only `python3`, and any machine that runs Dask has that. */
static const char *choose_interpreter(const struct sweep_site *site)
{
    return !site->for_cluster && has_program(site, "python", NULL) ? "python" : "python3";
}

/* As in W&B, a variable that is not set gives its own name. */
static char *fill_variables(const struct sweep_site *site, const char *word, json_t *notices)
{
    struct buffer out = {0};
    while (*word) {
        const char *start = skip_prefix(word, VARIABLE_MACRO);
        size_t length = start ? strcspn(start, "{}=") : 0;
        if (length == 0 || start[length] != '}') {
            buffer_add_char(&out, *word++);
            continue;
        }
        char *name = xstrndup(start, length);
        const char *value = variable(site, name);
        if (!value)
            add_warning(notices, xasprintf("%.80s is not set, so ${envvar:%.80s} gives that name; "
                                           "export it, or add --env %.80s=VALUE",
                                           name, name, name));
        buffer_add_text(&out, value ? value : name);
        free(name);
        word = start + length + 1;
    }
    return buffer_take(&out);
}

/* The usual check of a command sees only env, and not the program that env runs. */
static int check_program(const json_t *command, const struct sweep_site *site, struct error *err)
{
    const char *name = text_of(json_array_get(command, 1));
    if (site->for_cluster || !streq(text_of(json_array_get(command, 0)), ENV_PROGRAM) || !*name ||
        *name == '-' || strpbrk(name, "={"))
        return 0;
    return has_program(site, name, err) ? 0 : -1;
}

static int check_script(const json_t *script, const struct sweep_site *site, struct error *err)
{
    const char *path = get_text(script, "path");
    if (!script || strchr(path, '{') || *path == '-' || (site->for_cluster && *path == '/'))
        return 0;
    char *whole = *path == '/' ? xstrdup(path) : xasprintf("%s/%s", site->cwd, path);
    int result = 0;
    if (access(whole, F_OK) < 0)
        result = refuse(err,
                        "%s: cannot find the program '%.200s'; its path starts from the working "
                        "folder, not from the sweep file, so change folder or correct it",
                        get_text(script, "place"), path);
    free(whole);
    return result;
}

int sweep_file_settle(json_t *file, json_t *description, const struct sweep_site *site,
                      struct error *err)
{
    json_t *command = json_array(), *notices = get(file, "notices"), *word;
    size_t i;
    json_array_foreach (get(description, "command"), i, word)
        json_array_append_new(command,
                              streq(text_of(word), INTERPRETER_MACRO)
                                  ? json_text(choose_interpreter(site))
                                  : json_owned_text(fill_variables(site, text_of(word), notices)));
    put(description, "command", command);

    if (variable(site, "WANDB_DIR") && site->request->objective.metric &&
        site->request->metrics_from.count == 0 && !site->for_cluster)
        add_warning(notices,
                    xstrdup("WANDB_DIR is set, so berth will not find what the trials give "
                            "only to wandb.log(); unset it, or print the metric"));

    /* An earlier job may still have to make the program. */
    struct error why;
    if (request_has_dependencies(site->request) ||
        (check_program(command, site, &why) == 0 &&
         check_script(get(file, "script"), site, &why) == 0))
        return 0;
    if (!site->dry_run)
        return refuse(err, "%s", why.text);
    add_warning(notices, xstrdup(why.text));
    return 0;
}
