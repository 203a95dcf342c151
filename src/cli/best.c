#include "cli/best.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/output.h"
#include "client/results.h"
#include "model/request.h"
#include "sweep/agent.h"

char *describe_best(const json_t *best)
{
    char *pairs = describe_pairs(get(best, "params"));
    char *text = xasprintf("%s%s %s in %s (%s)", get_int(best, "trials") > 1 ? "mean " : "",
                           get_text(best, "metric"), describe_number(get(best, "value")).text,
                           get_text(best, "id"), pairs);
    free(pairs);
    return text;
}

/* A search does not run again what it has learned from, so an earlier trial may still lead. */
static void mention_earlier_best(struct berth *client, const char *id,
                                 const struct request *request)
{
    struct strings ids = {0};
    strings_add(&ids, id);
    for (size_t i = 0; i < request->learn_from_count; i++)
        strings_add(&ids, job_id_format(request->learn_from[i]).text);
    struct results results;
    struct results_query query = {ids.items, .top = 1, .as_submitted = true};
    if (results_load(&results, client, &query, NULL) == 0) {
        const json_t *row = json_array_get(results_rows(&results), 0);
        const json_t *value = ranking_value(&results.ranking, row, request->objective.metric);
        const char *first =
            results.groups ? text_of(json_array_get(get(row, "ids"), 0)) : get_text(row, "id");
        const char *rest = skip_prefix(first, id);
        if (json_is_number(value) && !(rest && *rest == '.'))
            say("the earlier trial %s is better still, with %s; 'berth show %s' has its command",
                first, describe_number(value).text, first);
    }
    results_free(&results);
    strings_free(&ids);
}

static bool has_file(const json_t *job, const char *name)
{
    char *path = xasprintf("%s/%s", get_text(job, "folder"), name);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

/* A script that has used wandb may take its values from wandb.config alone. */
static char *describe_rerun(const json_t *job, const struct request *request)
{
    json_t *words = json_from_strings(request->env.items);
    if (has_file(job, AGENT_CONFIG_FILE) && has_file(job, "wandb/latest-run"))
        json_array_append_new(
            words, json_owned_text(xasprintf(AGENT_CONFIG_VARIABLE "=%s/" AGENT_CONFIG_FILE,
                                             get_text(job, "folder"))));
    if (json_array_size(words) > 0)
        json_array_insert_new(words, 0, json_text("env"));
    json_array_extend(words, get(job, "command"));
    char *text = describe_command(words);
    json_decref(words);
    return text;
}

static void mention_caveats(const json_t *job)
{
    bool names_folder = false;
    for (size_t i = 0; i < json_array_size(get(job, "command")); i++)
        names_folder |= strstr(text_of(json_array_get(get(job, "command"), i)),
                               get_text(job, "folder")) != NULL;
    if (view_is_in(job, STATE_BIT(JOB_PRUNED)))
        say("the best trial was stopped early, so it did not run to its end");
    if (names_folder)
        say("the best command names its trial's folder; change that path before you run it, or it "
            "may replace the trial's files");
}

void print_best(struct berth *client, const char *id, FILE *out)
{
    json_t *batch = client_show(client, id, NULL), *best = get(batch, "best");
    json_t *job = best ? client_show(client, get_text(best, "id"), NULL) : NULL;
    struct request request = {0};
    if (job && request_parse(&request, get(batch, "options"), NULL) == 0) {
        if (request.learn_from_count > 0)
            mention_earlier_best(client, id, &request);
        mention_caveats(job);
        char *text = describe_best(best), *inert = text_inert(text);
        char *command = describe_rerun(job, &request);
        fprintf(out, "\nbest: %s\n%s\n", inert, command);
        free(command);
        free(inert);
        free(text);
    }
    if (!best && options_value(get(batch, "options"), "optimize") && get(batch, "ended"))
        say("there is no best trial, as no setting ended with a finite value of its metric");
    request_free(&request);
    json_decref(job);
    json_decref(batch);
}
