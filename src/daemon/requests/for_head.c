/* The request by which a machine's Dask worker carries out a head's orders. */
#include "base/text.h"
#include "daemon/jobs/paths.h"
#include "daemon/requests/client.h"
#include "daemon/views/views.h"
#include "daemon/views/why.h"

/*
 * The head lacks the id if the answer to a submission was lost. An id alone is not enough either,
 * as a power cut can undo the last commits, and the id is then given to another job.
 */
static struct batch *find(struct jobs *jobs, const json_t *order)
{
    const char *token = get_text(order, "token");
    struct job_id id;
    if (job_id_parse(get_text(order, "id"), &id, NULL) < 0)
        id.batch = store_find_nonce(jobs->store, token_nonce(token));
    struct batch *batch = batch_open(jobs, id.batch);
    const char *own = batch && !batch->removed ? batch_spec(batch)->head.token : NULL;
    return own && streq(own, token) ? batch : NULL;
}

static void obey(struct server *server, struct batch *batch, const json_t *order)
{
    struct attempt *attempt = attempt_of_job(server->attempts, (struct job_id){batch->record.id});
    int why = enum_parse(&stop_names, "stop", json_string_value(get(order, "stop")), NULL);
    const char *timeout = json_string_value(get(order, "timeout"));
    double seconds;
    if (attempt && timeout && parse_duration("", timeout, &seconds, NULL) == 0 &&
        seconds != attempt->request.timeout)
        attempt_set_timeout(attempt, timeout);
    if (attempt && why > 0)
        attempt_stop(attempt, why);
    if (why > 0 || get_bool(order, "withdraw"))
        batch_apply(batch, ON_CANCEL);
}

static json_t *describe_status(const struct attempts *attempts, struct batch *batch)
{
    struct buffer why = {0};
    const struct attempt *attempt = attempt_of_job(attempts, (struct job_id){batch->record.id});
    json_t *status = json_object();
    put_int(status, "cause", explain_job(&why, attempts, batch, 0));
    put_owned_text(status, "why", buffer_take(&why));
    put(status, "figures", attempt ? view_figures(attempt) : NULL);
    return status;
}

static json_t *describe(const struct attempts *attempts, struct batch *batch)
{
    json_t *report = json_object(), *records = json_array(), *logs = json_array();
    struct job *job = job_open(batch, 0);
    for (size_t i = 0; i < job->record.attempt_count; i++) {
        json_t *record = record_encode(attempt_fields, &job->record.attempts[i], NULL);
        put_owned_text(record, "folder", batch_folder(batch, 0));
        put_text(record, "cwd", batch_spec(batch)->head.cwd);
        json_array_append_new(records, record);
        json_array_append_new(logs, json_owned_text(job_log(batch->owner, job->record.id, i + 1)));
    }
    put_text(report, "id", job_id_format(job->record.id).text);
    put(report, "attempts", records);
    put(report, "logs", logs);
    job_close(job);
    put_bool(report, "unfinished", !batch_is_finished(batch));
    put(report, "status", batch_is_finished(batch) ? NULL : describe_status(attempts, batch));
    return report;
}

/*
 * {orders} stops or withdraws the jobs for which an order says so: see cluster/relay.h. The reply
 * has this "store"'s tag, the count of "changes" that a watch takes, and "jobs", which maps each
 * token to {id, unfinished, attempts, logs, status}, or to {} if there is no such job.
 */
int handle_orders(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    (void)err;
    struct server *server = client->server;
    json_t *jobs = json_object(), *order;
    size_t i;
    json_array_foreach (get(request, "orders"), i, order) {
        struct batch *batch = find(server->jobs, order);
        if (batch)
            obey(server, batch, order);
    }
    dispatcher_run(server->dispatcher);
    json_array_foreach (get(request, "orders"), i, order) {
        struct batch *batch = find(server->jobs, order);
        put(jobs, get_text(order, "token"),
            batch ? describe(server->attempts, batch) : json_object());
    }
    put_text(reply, "store", store_tag(server->jobs->store));
    put_int(reply, "changes", server->jobs->changes_for_heads);
    put(reply, "jobs", jobs);
    return 0;
}
