/* The requests that report on jobs and GPUs. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/requests/client.h"
#include "daemon/views/views.h"
#include "daemon/views/why.h"

/* Long lists are sent in pages, so that no client holds up the loop or takes much memory. */
enum { PAGE = 250 };

/* A finished batch stays in memory for this long, in case the client asks for its next page. */
#define PAGING_SECONDS 2.0

/* A head that offers its own machine would otherwise list the trials that run there twice. */
static bool is_own_copy(struct batch *batch)
{
    const char *head = batch->for_head ? batch_detail(batch)->spec.head.store : NULL;
    return head && streq(head, store_tag(batch->owner->store));
}

/* {after, since} gets a page of batches. A single job is shown as that job. */
int handle_batches(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    (void)err;
    struct server *server = client->server;
    json_t *page = json_array();
    int64_t id = get_int(request, "after");
    while (json_array_size(page) < PAGE &&
           (id = store_next_batch(server->jobs->store, id, get_real(request, "since")))) {
        struct batch *batch = batch_open(server->jobs, id);
        if (batch && !is_own_copy(batch))
            json_array_append_new(page, batch->record.lone ? view_job(server->attempts, batch, 0)
                                                           : view_batch(batch));
    }
    put(reply, "page", page);
    put_int(reply, "next", id);
    return 0;
}

static bool is_running(struct batch *batch, int64_t number)
{
    int64_t counts[JOB_STATE_COUNT];
    batch_count(batch, number, counts);
    return counts[JOB_RUNNING] > 0;
}

/*
 * {id, after, limit, only_running} gets a page of the jobs that the id names, and their batch if it
 * is whole.
 */
int handle_jobs(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    struct server *server = client->server;
    struct job_id id;
    struct batch *batch = batch_find(server->jobs, get_text(request, "id"), &id, err);
    if (!batch)
        return -1;
    json_t *page = json_array();
    put(reply, "page", page);
    if (id.number || batch->record.lone)
        return json_array_append_new(page, view_job(server->attempts, batch, id.number));
    int64_t limit = get(request, "limit") ? MIN(MAX(get_int(request, "limit"), 0), PAGE) : PAGE;
    int64_t number = MIN(MAX(get_int(request, "after"), 0), batch->record.size);
    bool only_running = get_bool(request, "only_running");
    while (number < batch->record.size && (int64_t)json_array_size(page) < limit) {
        number++;
        if (!only_running || is_running(batch, number))
            json_array_append_new(page, view_job(server->attempts, batch, number));
    }
    batch_keep_until(batch, clock_steady() + PAGING_SECONDS);
    put(reply, "batch", view_batch(batch));
    put_int(reply, "next", number < batch->record.size ? number : 0);
    return 0;
}

/* {id} gets the "cluster" of a job with --dask, and the "places" of its attempts' folders. */
int handle_whereabouts(struct client *client, const json_t *request, json_t *reply,
                       struct error *err)
{
    struct job_id id;
    struct batch *batch = batch_find(client->server->jobs, get_text(request, "id"), &id, err);
    if (!batch)
        return -1;
    if (!batch_detail(batch)->spec.cluster.address || (!id.number && !batch->record.lone))
        return refuse(err, "%s is not a job with --dask", get_text(request, "id"));
    struct job *job = job_open(batch, id.number);
    put(reply, "cluster",
        record_encode(cluster_spec_fields, &batch_detail(batch)->spec.cluster, NULL));
    put(reply, "places", json_array());
    for (size_t i = 0; i < job->record.attempt_count; i++) {
        const struct attempt_record *attempt = &job->record.attempts[i];
        json_t *place = json_object();
        put_text(place, "machine", attempt->machine);
        put_text(place, "host", attempt->host);
        put_text(place, "folder", attempt->folder);
        put_bool(place, "left_files", attempt->left_files);
        json_array_append_new(get(reply, "places"), place);
    }
    job_close(job);
    return 0;
}

/* {scope} gets the GPUs as a new sample shows them. */
int handle_gpus(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    struct scope scope;
    if (!client_has_sample(client))
        return ANSWER_LATER;
    if (scope_from_json(&scope, get(request, "scope"), err) < 0)
        return -1;
    view_machine(reply, client->server->attempts, &scope);
    scope_free(&scope);
    return 0;
}

/* {id} gets the state of a job or a batch, and the reason for it. */
int handle_why(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    struct server *server = client->server;
    struct job_id id;
    struct batch *batch = batch_find(server->jobs, get_text(request, "id"), &id, err);
    if (!batch)
        return -1;
    if (batch->group && !batch->cluster && batch->demand.gpus > 0 && !client_has_sample(client))
        return ANSWER_LATER;
    dispatcher_run(server->dispatcher);

    struct buffer text = {0};
    int64_t counts[JOB_STATE_COUNT];
    batch_count(batch, id.number, counts);
    enum job_state state = overall_state(counts);
    if (id.number || batch->record.lone)
        explain_job(&text, server->attempts, batch, id.number);
    else if (job_count_in(counts, JOB_STATES_WAITING) > 0)
        explain_waiting(&text, server->attempts, batch);
    else if (state == JOB_DONE)
        buffer_printf(&text, "batch %" PRId64 " is done", id.batch);
    else
        explain_job(&text, server->attempts, batch, batch_first_in(batch, state));
    put_text(reply, "id", job_id_format(id).text);
    put_text(reply, "state", job_state_name(state));
    put_owned_text(reply, "why", buffer_take(&text));
    return 0;
}
