/*
 * The page is a template whose scripts draw from one block of JSON. The scripts insert its text
 * only as text, never as markup.
 */
#include "client/report/report.h"

#include "client/report/data.h"
#include "client/report/template.h"

char *client_report(struct berth *client, const struct results_query *query, struct error *err)
{
    struct results results;
    struct buffer page = {0};
    json_t *machine = NULL, *data = NULL;
    char *text = NULL;
    struct results_query ranked = *query;
    ranked.as_submitted = true;
    if (results_load(&results, client, &ranked, err) < 0 || !(machine = client_gpus(client, err)))
        goto out;
    if (json_array_size(results.jobs) == 0) {
        refuse(err, "%s; 'berth ls' and 'berth results' show what there is",
               results_why_empty(&results));
        goto out;
    }
    data = report_data(&results, query, machine);
    put_bool(data, "simulated", client->home.simulation);
    if (template_fill(&page, "report.html", data, err) == 0)
        text = buffer_take(&page);
out:
    buffer_free(&page);
    json_decref(data);
    json_decref(machine);
    results_free(&results);
    return text;
}
