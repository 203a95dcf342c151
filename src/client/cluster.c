#include "client/cluster.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "client/client.h"
#include "client/program.h"
#include "sweep/command.h"

#define TIMEOUT_VARIABLE "BERTH_MACHINE_TIMEOUT"
#define DEFAULT_TIMEOUT 300.0

enum { ANSWER_FD = 3 };

bool cluster_take_option(struct cluster_draft *draft, const char *option)
{
    static const char *const tls_options[][2] = {
        {"tls-ca-file=", "tls_ca_file"}, {"tls-cert=", "tls_cert"}, {"tls-key=", "tls_key"}};
    const char *value = skip_prefix(option, "dask=");
    if (value)
        draft->address = value;
    for (size_t i = 0; !value && i < LENGTH(tls_options); i++)
        if ((value = skip_prefix(option, tls_options[i][0])))
            put_text(draft->tls = draft->tls ? draft->tls : json_object(), tls_options[i][1],
                     value);
    return value != NULL;
}

/* A wheel puts berth beside its environment's Python, which need not be on the PATH. */
static char *name_python(void)
{
    const char *chosen = getenv("BERTH_PYTHON");
    if (chosen && *chosen)
        return xstrdup(chosen);
    char *marker = installed_path("../../pyvenv.cfg");
    bool in_environment = access(marker, F_OK) == 0;
    free(marker);
    return in_environment ? installed_path("../../bin/python3") : xstrdup("python3");
}

/* Links are not resolved, because a virtual environment's Python is a link to the system's. */
char *find_dask_python(struct error *err)
{
    char *name = name_python(), *cwd = getcwd(NULL, 0);
    char *found = find_program(name, getenv("PATH"), ".", NULL), *path = NULL;
    if (found)
        path = *found == '/' || !cwd ? xstrdup(found) : xasprintf("%s/%s", cwd, found);
    else
        refuse(err, "cannot start %s (%s); name the Python that has Dask in BERTH_PYTHON", name,
               strerror(errno));
    free(found);
    free(cwd);
    free(name);
    return path;
}

static int describe_cluster(struct cluster_spec *spec, const char *address, struct error *err)
{
    static const char *const prefixes[] = {
        "DASK_", "PYTHON", "PATH=", "HOME=", "LD_LIBRARY_PATH=", "XDG_CONFIG_HOME=",
        "LANG=", "LC_"};
    const char *timeout = getenv(TIMEOUT_VARIABLE);
    *spec = (struct cluster_spec){xstrdup(address), .timeout = DEFAULT_TIMEOUT};
    env_inherit(&spec->env, prefixes, LENGTH(prefixes));
    if (!*address)
        return refuse(err, "--dask needs a scheduler's address, such as tcp://head:8786");
    if (timeout && *timeout && parse_duration(TIMEOUT_VARIABLE, timeout, &spec->timeout, err) < 0)
        return -1;
    if (spec->timeout == 0)
        return refuse(err, TIMEOUT_VARIABLE " is 0; give a time such as 5m");
    return (spec->python = find_dask_python(err)) ? 0 : -1;
}

static json_t *ask_python(const char *python, const json_t *settings, struct error *err)
{
    struct strings argv = {0};
    struct buffer text = {0};
    json_t *answer = NULL;
    dask_command(python, "_survey", settings, ANSWER_FD, &argv);
    if (run_helper(argv.items, environ, MIB, &text, err) < 0)
        goto out;
    const char *problem = skip_prefix(buffer_text(&text), "berth: ");
    if (problem)
        refuse(err, "%.*s", (int)strcspn(problem, "\n"), problem);
    else if (!(answer = json_read(buffer_text(&text), text.length, NULL)))
        fail(err, "%s ended without an answer from Dask; check that it can import berth.dask",
             python);
out:
    buffer_free(&text);
    strings_free(&argv);
    return unless_error(answer, err);
}

/* The code has not been sent yet, and an earlier job may still have to build the program. */
static json_t *describe_test_job(const struct trials *trials, const struct request *request)
{
    char *program = first_program(trials);
    bool may_be_missing = is_relative_path(program) || request_has_dependencies(request);
    json_t *job = trials_describe_command((char *[]){may_be_missing ? SHELL_PATH : program, NULL});
    free(program);
    return job;
}

/* Returns a word of the command that names something in the project by its path here, or NULL. */
static json_t *find_absolute_path(const struct trials *trials, const json_t *code)
{
    json_t *words = trials_template(trials), *found = NULL, *word;
    size_t i;
    json_array_foreach (words, i, word)
        if (!found && get(code, "root") && path_below(text_of(word), get_text(code, "root")))
            found = json_incref(word);
    json_decref(words);
    return found;
}

int cluster_survey(struct cluster_draft *draft, json_t *message, const struct trials *trials,
                   const struct request *request, struct error *err)
{
    struct cluster_spec spec;
    json_t *settings = json_object(), *submission = json_object();
    put(submission, "options", options_for_machine(get(message, "options")));
    put(submission, "trials", describe_test_job(trials, request));
    put(submission, "code", json_incref(get(message, "code")));
    put(submission, "head", json_pack("{ssss}", "store", "survey", "job", "1"));
    put(settings, "submission", submission);
    put(settings, "absolute", find_absolute_path(trials, get(message, "code")));
    put_text(settings, "address", draft->address);
    put(settings, "tls", draft->tls ? json_incref(draft->tls) : json_object());
    if (describe_cluster(&spec, draft->address, err) == 0 &&
        (draft->survey = ask_python(spec.python, settings, err))) {
        spec.tls = json_incref(get(draft->survey, "tls"));
        put_text(message, "op", "submit-to-cluster");
        put(message, "cluster", record_encode(cluster_spec_fields, &spec, NULL));
        put_bool(message, "cpu_only", get_bool(draft->survey, "cpu_only"));
    }
    record_free(cluster_spec_fields, &spec);
    json_decref(settings);
    return draft->survey ? 0 : -1;
}

void cluster_complete_reply(const struct cluster_draft *draft, const struct request *request,
                            json_t *reply)
{
    int64_t size = get_int(reply, "size"), fit = get_int(draft->survey, "at_once");
    int64_t limit = request->max_parallel ? MIN(request->max_parallel, size) : size;
    json_array_extend(get(reply, "notices"), get(draft->survey, "notices"));
    put_int(reply, "at_once", MIN(fit, limit));
    put_text(reply, "limited_by",
             fit < limit    ? get_text(draft->survey, "limited_by")
             : limit < size ? "--max-parallel"
                            : NULL);
}

void cluster_draft_close(struct cluster_draft *draft, bool queued)
{
    if (draft->archive && !queued)
        unlink(draft->archive);
    free(draft->archive);
    json_decref(draft->tls);
    json_decref(draft->survey);
}
