/*
 * The page is a template whose scripts draw from one block of JSON. The scripts insert its text
 * only as text, never as markup.
 */
#include "client/report/report.h"

#include "client/report/data.h"
#include "client/report/template.h"

/* Returns the best of the first group's trials, or without groups the best of all. */
static const char *id_of_best(const struct results *results)
{
    json_t *members = json_object(), *entry, *best = NULL;
    size_t i;
    json_array_foreach (get(json_array_get(results->groups, 0), "ids"), i, entry)
        put_bool(members, text_of(entry), true);
    json_array_foreach (results->jobs, i, entry)
        if (!best && (!results->groups || get(members, get_text(entry, "id"))))
            best = entry;
    json_decref(members);
    return get_text(best, "id");
}

char *client_report(struct berth *client, const struct results_query *query, struct error *err)
{
    struct results results = {0};
    struct buffer page = {0};
    json_t *machine = NULL, *best = NULL, *data = NULL;
    char *text = NULL;
    struct results_query ranked = *query;
    ranked.as_submitted = true;
    ranked.detail = DETAIL_HISTORY;
    if (query->top) {
        refuse(err, "a report shows every trial, so it takes no top=N; narrow it with where=");
        goto out;
    }
    if (results_load(&results, client, &ranked, err) < 0 || !(machine = client_gpus(client, err)))
        goto out;
    if (json_array_size(results.jobs) == 0) {
        refuse(err, "%s; 'berth ls' and 'berth results' show what there is",
               results_why_empty(&results));
        goto out;
    }
    if (results.ranking.metric && !(best = client_show(client, id_of_best(&results), err)))
        goto out;
    data = report_data(&results, best, machine);
    put_bool(data, "simulated", client->home.simulation);
    if (template_fill(&page, "report.html", data, err) == 0)
        text = buffer_take(&page);
out:
    buffer_free(&page);
    json_decref(data);
    json_decref(best);
    json_decref(machine);
    results_free(&results);
    return text;
}
