/*
 * "changes" lets a client keep up with the jobs, at the cost of what has changed. It has two forms,
 * and each gets a "page" of jobs' views. Those have only the "members" that the request lists, and
 * their attempts only its "attempt_members". A job that divides another's lease is marked "nested".
 *
 *   {id, after, limit}   gets jobs of a batch in order, for the client to start from.
 *   {id?, cursor}        gets the jobs that have changed since the reply that gave the cursor, and
 *                        those that run, as their figures change all the time.
 *
 * The reply to the second form has these members too:
 *
 *   cursor    what to send next time
 *   missed    the cursor is missing or too old, so the client must read everything again
 *   more      there are further changes already
 *   batches   the view of each batch that these jobs are in, by id, or null if it was removed
 *   rest      with an id: the jobs from this number on may have changed, and are not in the page
 *   begun     with an id: no job with a higher number differs from the rest of the batch
 */
#include "daemon/jobs/changes.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/cluster/delegation.h"
#include "daemon/requests/client.h"
#include "daemon/views/forecast.h"
#include "daemon/views/views.h"

enum { PAGE = 250 };

/* Opening a finished batch counts all its jobs, so one that is being watched stays in memory. */
#define KEEP_SECONDS 3.0

struct answer {
    struct server *server;
    const json_t *request;
    struct batch *only; /* the batch that the request names, or NULL */
    json_t *reply;
    struct outlook outlook;
    struct map sent; /* the jobs in the page, by job_id_key() */
};

static void add_view(struct answer *answer, struct batch *batch, int64_t number)
{
    json_t *view = view_with_end(&answer->outlook, batch, number), *history = json_array();
    json_t *brief = view_select(view, get(answer->request, "members")), *attempt;
    size_t i;
    json_array_foreach (get(view, "history"), i, attempt)
        json_array_append_new(history,
                              view_select(attempt, get(answer->request, "attempt_members")));
    put(brief, "history", history);
    if (batch->parent)
        put_bool(brief, "nested", true);
    json_array_append_new(get(answer->reply, "page"), brief);
    json_decref(view);
}

static void add_range(struct answer *answer)
{
    struct batch *batch = answer->only;
    int64_t after = MIN(MAX(get_int(answer->request, "after"), 0), batch->record.size);
    int64_t limit = MIN(MAX(get_int(answer->request, "limit"), 0), PAGE);
    for (int64_t i = after; i < MIN(after + limit, batch->record.size); i++)
        add_view(answer, batch, batch_first(batch) + i);
}

/* Returns NULL if the batch has been removed. */
static struct batch *add_batch(struct answer *answer, int64_t id)
{
    struct batch *batch = batch_open(answer->server->jobs, id);
    json_t *batches = get(answer->reply, "batches");
    struct label key = job_id_format((struct job_id){id});
    batch = batch && !batch->removed ? batch : NULL;
    if (json_object_get(batches, key.text))
        return batch;
    put(batches, key.text, batch ? view_batch(batch) : NULL);
    if (batch)
        put(get(batches, key.text), "expected_end", outlook_end(&answer->outlook, batch, 0));
    return batch;
}

static void add_change(struct answer *answer, struct job_id id)
{
    if ((answer->only && id.batch != answer->only->record.id) ||
        map_get(&answer->sent, job_id_key(id)))
        return;
    map_put(&answer->sent, job_id_key(id), answer);
    struct batch *batch = add_batch(answer, id.batch);
    if (!batch || id.number > batch->record.size)
        return;
    if (id.number || batch->record.lone)
        add_view(answer, batch, id.number);
    else if (answer->only)
        put_int(answer->reply, "rest",
                store_next_rowless(batch->owner->store, (struct job_id){id.batch, 1}));
}

static void add_running(struct answer *answer)
{
    const struct attempts *attempts = answer->server->attempts;
    attempts_each (attempt, attempts)
        add_change(answer, attempt->job->record.id);
    list_each (cluster, &attempts->clusters->all, struct cluster, link)
        list_each (machine, &cluster->machines, struct cluster_machine, link)
            delegations_each (delegation, machine)
                if (delegation->running)
                    add_change(answer, delegation->job);
}

/* A cursor names its daemon by the time of its start, as each daemon numbers changes from 0. */
static void add_changes(struct answer *answer)
{
    struct server *server = answer->server;
    const json_t *cursor = get(answer->request, "cursor");
    int64_t number = get_int(cursor, "number"), next = changes_next(server->jobs);
    struct job_id id;
    bool missed = get_real(cursor, "daemon") != server->started ||
                  (number != next && !changes_get(server->jobs, number, &id));
    put(answer->reply, "batches", json_object());
    if (answer->only)
        add_batch(answer, answer->only->record.id);
    struct slice slice = slice_begin_long();
    for (number = missed ? next : number; answer->sent.count < PAGE && slice_has_time(&slice) &&
                                          changes_get(server->jobs, number, &id);
         number++)
        add_change(answer, id);
    if (number == next)
        add_running(answer);
    put(answer->reply, "cursor",
        json_pack("{sfsI}", "daemon", server->started, "number", (json_int_t)number));
    put_bool(answer->reply, "missed", missed);
    put_bool(answer->reply, "more", number < next);
    if (answer->only)
        put_int(answer->reply, "begun", MAX(answer->only->last_row, 0));
}

int handle_changes(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    struct answer answer = {client->server, request, .reply = reply,
                            .outlook = {client->server->attempts}};
    struct job_id id;
    if (get(request, "id")) {
        if (!(answer.only = batch_find(client->server->jobs, get_text(request, "id"), &id, err)))
            return -1;
        batch_keep_until(answer.only, clock_steady() + KEEP_SECONDS);
    }
    put(reply, "page", json_array());
    if (answer.only && get(request, "limit"))
        add_range(&answer);
    else
        add_changes(&answer);
    outlook_free(&answer.outlook);
    map_free(&answer.sent);
    return 0;
}
