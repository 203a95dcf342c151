/* Passes the jobs of a query's ids from the daemon to the results. */
#include "client/ids.h"
#include "client/results.h"

struct loader {
    struct results *results;
    json_t *loaded; /* Its keys are the ids whose jobs have all been added. */
};

static struct label batch_id_of(struct job_id id)
{
    return job_id_format((struct job_id){id.batch});
}

static int add_job(json_t *job, void *data, struct error *err)
{
    (void)err;
    struct loader *loader = data;
    if (!get(loader->loaded, get_text(job, "id")) &&
        !get(loader->loaded, batch_id_of(view_id(job)).text))
        results_add(loader->results, job);
    return 0;
}

static int add_jobs(struct results *results, struct berth *client, const struct strings *ids,
                    struct error *err)
{
    struct loader loader = {results, json_object()};
    int result = 0;
    for (size_t i = 0; result == 0 && i < ids->count; i++) {
        json_t *request = message_create("jobs");
        put_text(request, "id", ids->items[i]);
        put(request, "members", results_members(results));
        result = client_walk_pages(client, request, add_job, &loader, err);
        put_bool(loader.loaded, ids->items[i], true);
    }
    json_decref(loader.loaded);
    return result;
}

static int find_batch(struct berth *client, const char *text, struct strings *ids, json_t *batches,
                      struct error *err)
{
    struct job_id id;
    struct label found;
    if (client_find_id(client, text, &found, err) < 0 || job_id_parse(found.text, &id, err) < 0)
        return -1;
    strings_add(ids, found.text);
    struct label batch = batch_id_of(id);
    if (!get(batches, batch.text))
        put(batches, batch.text, client_show(client, batch.text, err));
    return get(batches, batch.text) ? 0 : -1;
}

/* A condition's name proved to be a parameter only after some jobs had been judged by it. */
static int add_jobs_again(struct results *results, struct berth *client, const struct strings *ids,
                          struct error *err)
{
    struct results first = *results;
    results_begin(results, first.query, json_incref(first.batches));
    conditions_learn(&results->conditions, first.params.names);
    results_free(&first);
    return add_jobs(results, client, ids, err);
}

int results_load(struct results *results, struct berth *client, const struct results_query *query,
                 struct error *err)
{
    struct strings ids = {0};
    json_t *batches = json_object();
    int result = 0;
    for (char *const *id = query->ids; result == 0 && *id; id++)
        result = find_batch(client, *id, &ids, batches, err);
    results_begin(results, query, batches);
    if (result == 0)
        result = add_jobs(results, client, &ids, err);
    if (result == 0 && results->conditions.misjudged)
        result = add_jobs_again(results, client, &ids, err);
    strings_free(&ids);
    return result < 0 ? -1 : results_finish(results, err);
}
