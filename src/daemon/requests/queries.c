/* The requests that report on jobs and GPUs. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/jobs/paths.h"
#include "daemon/jobs/values.h"
#include "daemon/requests/continuation.h"
#include "daemon/views/forecast.h"
#include "daemon/views/views.h"
#include "daemon/views/why.h"

/* Long lists are sent in pages, so that they take little memory. A page also ends with its slice.
 */
enum { PAGE = 250 };

/* A finished batch stays in memory for this long, in case the client asks for its next page. */
#define PAGING_SECONDS 2.0

/* A head that offers its own machine would otherwise list the trials that run there twice. */
static bool is_own_copy(struct batch *batch)
{
    const char *head = batch->for_head ? batch_spec(batch)->head.store : NULL;
    return head && streq(head, store_tag(batch->owner->store));
}

/* A request may narrow a list by "states" and "reasons", which are sets of bits, and by "names". */
struct filter {
    unsigned states, reasons;
    const json_t *names;
};

static struct filter filter_of(const json_t *request)
{
    unsigned states = get_bool(request, "only_running") ? STATE_BIT(JOB_RUNNING) : JOB_STATES_ALL;
    return (struct filter){get(request, "states") ? get_int(request, "states") : states,
                           get(request, "reasons") ? get_int(request, "reasons") : ~0U,
                           get(request, "names")};
}

static bool admits(const struct filter *filter, enum job_state state, enum job_reason reason)
{
    return job_state_in(state, filter->states) && filter->reasons & 1U << reason;
}

static bool may_admit_any(const struct filter *filter, const struct batch *batch)
{
    const char *name = batch->base.request.name;
    return job_count_in(batch->counts, filter->states) > 0 &&
           (!filter->names || (name && get(filter->names, name)));
}

static bool admits_job(const struct filter *filter, struct batch *batch, int64_t number)
{
    if (filter->states == JOB_STATES_ALL && filter->reasons == ~0U)
        return true;
    struct job *job = job_open(batch, number);
    bool admitted = admits(filter, job->record.state, job->record.reason);
    job_close(job);
    return admitted;
}

/*
 * Returns the next number that the filter may admit, or 0. Jobs without a row are passed at once.
 */
static int64_t next_to_examine(const struct filter *filter, const struct batch *batch,
                               int64_t after)
{
    const struct batch_record *record = &batch->record;
    if (after >= record->size || !may_admit_any(filter, batch))
        return 0;
    if (filter->states == JOB_STATES_ALL ||
        (batch->rowless > 0 && admits(filter, record->rest, record->rest_reason)))
        return after + 1;
    int64_t number = batch_next_row(batch, after + 1, filter->states);
    return MAX(number, 0);
}

/* This does not open the batch, which would count the jobs of a finished one. */
static void add_brief(json_t *page, struct store *store, int64_t id)
{
    struct batch_record record;
    if (!store_read_batch(store, id, &record))
        return;
    json_t *brief = json_object();
    put_text(brief, "id", job_id_format((struct job_id){id}).text);
    put_owned_text(brief, "name", store_read_name(store, id));
    put_int(brief, "size", record.lone ? 0 : record.size);
    json_array_append_new(page, brief);
}

static json_t *list_briefly(const struct server *server, int64_t also)
{
    struct store *store = server->jobs->store;
    json_t *page = json_array();
    int64_t newest = store_find_name(store, NULL), before = MAX(newest - PAGE, 0);
    for (int64_t id = newest; id > before; id--)
        add_brief(page, store, id);
    attempts_each (attempt, server->attempts)
        add_brief(page, store, attempt->job->record.id.batch);
    add_brief(page, store, also);
    return page;
}

/*
 * {after, since} gets a page of the batches that may have jobs for the filter. {brief, also} gets
 * only the "id", "name" and "size" of the newest, of those that are running, and of `also`.
 */
int handle_batches(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    (void)err;
    struct server *server = client->server;
    if (get_bool(request, "brief")) {
        put(reply, "page", list_briefly(server, get_int(request, "also")));
        return 0;
    }
    struct filter filter = filter_of(request);
    struct outlook outlook = {server->attempts};
    json_t *page = json_array();
    int64_t id = get_int(request, "after");
    struct slice slice = slice_begin_long();
    while ((id = store_next_batch(server->jobs->store, id, get_real(request, "since")))) {
        struct batch *batch = batch_open(server->jobs, id);
        if (batch && may_admit_any(&filter, batch) && !is_own_copy(batch))
            json_array_append_new(page, view_with_end(&outlook, batch, 0));
        if (json_array_size(page) == PAGE || !slice_has_time(&slice))
            break;
    }
    outlook_free(&outlook);
    put(reply, "page", page);
    put_int(reply, "next", id);
    return 0;
}

/* Takes over the view. */
static void add_job(json_t *page, json_t *view, const json_t *members)
{
    json_array_append_new(page, members ? view_select(view, members) : json_incref(view));
    json_decref(view);
}

static int64_t page_limit(const json_t *request)
{
    return get(request, "limit") ? MIN(MAX(get_int(request, "limit"), 0), PAGE) : PAGE;
}

/* Returns the number after which the next page begins, or 0 if there is none. */
static int64_t fill_page(json_t *page, struct outlook *outlook, struct batch *batch,
                         const json_t *request)
{
    struct filter filter = filter_of(request);
    int64_t limit = page_limit(request);
    int64_t number = MIN(MAX(get_int(request, "after"), 0), batch->record.size);
    struct slice slice = slice_begin_long();
    while ((int64_t)json_array_size(page) < limit &&
           (number = next_to_examine(&filter, batch, number))) {
        if (admits_job(&filter, batch, number))
            add_job(page, view_with_end(outlook, batch, number), get(request, "members"));
        if (!slice_has_time(&slice))
            break;
    }
    return number < batch->record.size ? number : 0;
}

static bool may_list_any(const struct batch *batch, struct job_id id, const json_t *request)
{
    struct filter filter = filter_of(request);
    return id.number || (page_limit(request) > 0 && may_admit_any(&filter, batch));
}

static void list_jobs(struct server *server, struct batch *batch, struct job_id id,
                      const json_t *request, json_t *reply)
{
    struct outlook outlook = {server->attempts};
    json_t *page = json_array();
    put(reply, "page", page);
    put_owned_text(reply, "logs", batch_log_folder(server->jobs, id.batch));
    if (id.number || batch->record.lone) {
        json_array_append_new(page, view_with_end(&outlook, batch, id.number));
    } else {
        put_int(reply, "next", fill_page(page, &outlook, batch, request));
        put(reply, "batch", view_with_end(&outlook, batch, 0));
        batch_keep_until(batch, clock_steady() + PAGING_SECONDS);
    }
    outlook_free(&outlook);
}

struct listing {
    struct server *server;
    const json_t *request;
    json_t *reply;
};

static int list_once_loaded(void *state, const struct slice *slice, struct error *err)
{
    struct listing *listing = state;
    struct job_id id;
    struct batch *batch =
        batch_find(listing->server->jobs, get_text(listing->request, "id"), &id, err);
    if (batch && may_list_any(batch, id, listing->request) && !batch_load_values(batch, slice))
        return ANSWER_LATER;
    if (batch)
        list_jobs(listing->server, batch, id, listing->request, listing->reply);
    free(listing);
    return batch ? 0 : -1;
}

/*
 * {id, after, limit} gets a page of the jobs that the id names, their batch if it is whole, and
 * the folder of their "logs". The filter, and any list of "members", apply only to a whole batch.
 */
int handle_jobs(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    struct listing *listing = xcalloc(1, sizeof *listing);
    *listing = (struct listing){client->server, request, reply};
    return answer_in_slices(client, request, reply, list_once_loaded, listing, err);
}

/* {id} gets the "cluster" of a job with --dask, and the "places" of its attempts' folders. */
int handle_whereabouts(struct client *client, const json_t *request, json_t *reply,
                       struct error *err)
{
    struct job_id id;
    struct batch *batch = batch_find(client->server->jobs, get_text(request, "id"), &id, err);
    if (!batch)
        return -1;
    if (!batch_spec(batch)->cluster.address || (!id.number && !batch->record.lone))
        return refuse(err, "%s is not a job with --dask", get_text(request, "id"));
    struct job *job = job_open(batch, id.number);
    put(reply, "cluster", record_encode(cluster_spec_fields, &batch_spec(batch)->cluster, NULL));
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

static bool waits_for_gpus(struct batch *batch)
{
    revisions_each (revision, batch)
        if (revision->group && revision->demand.gpus > 0)
            return !batch->cluster;
    return false;
}

/* {id} gets the state of a job or a batch, the reason for it, and when it should run. */
int handle_why(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    struct server *server = client->server;
    struct job_id id;
    struct batch *batch = batch_find(server->jobs, get_text(request, "id"), &id, err);
    if (!batch)
        return -1;
    if (waits_for_gpus(batch) && !client_has_sample(client))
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
    struct outlook outlook = {server->attempts};
    put(reply, "expected_start", outlook_start(&outlook, batch, id.number));
    put(reply, "expected_end", outlook_end(&outlook, batch, id.number));
    outlook_free(&outlook);
    return 0;
}
