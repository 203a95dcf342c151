/* The requests that read jobs and GPUs, and wait for jobs. */
#include <float.h>

#include "base/alloc.h"
#include "client/ids.h"

static json_t *request_about(const char *op, const char *id)
{
    json_t *request = message_create(op);
    put_text(request, "id", id);
    return request;
}

int client_walk_pages(struct berth *client, json_t *request, job_visitor *visit, void *data,
                      struct error *err)
{
    int result = 0;
    int64_t next = get_int(request, "after");
    do {
        put_int(request, "after", next);
        json_t *reply = client_call_about(client, json_incref(request), err);
        result = reply ? 0 : -1;
        for (size_t i = 0; result == 0 && i < json_array_size(get(reply, "page")); i++)
            result = visit(json_array_get(get(reply, "page"), i), data, err);
        next = get_int(reply, "next");
        json_decref(reply);
    } while (result == 0 && next);
    json_decref(request);
    return result;
}

int client_each_job(struct berth *client, const char *id, job_visitor *visit, void *data,
                    struct error *err)
{
    return client_walk_pages(client, request_about("jobs", id), visit, data, err);
}

int client_each_submission(struct berth *client, double since, job_visitor *visit, void *data,
                           struct error *err)
{
    json_t *request = message_create("batches");
    put_real(request, "since", since);
    return client_walk_pages(client, request, visit, data, err);
}

static int collect_unfinished(json_t *view, void *ids, struct error *err)
{
    (void)err;
    if (view_is_in(view, JOB_STATES_UNFINISHED))
        strings_add(ids, get_text(view, "id"));
    return 0;
}

int client_list_unfinished(struct berth *client, struct strings *ids, struct error *err)
{
    return client_each_submission(client, DBL_MAX, collect_unfinished, ids, err);
}

int64_t counts_in(const json_t *counts, unsigned states)
{
    int64_t sum = 0;
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        sum += job_state_in(state, states) ? get_int(counts, job_state_name(state)) : 0;
    return sum;
}

static json_t *ask_without_page(struct berth *client, const char *id, struct error *err)
{
    json_t *request = request_about("jobs", id);
    put_int(request, "limit", 0);
    return client_call_about(client, request, err);
}

json_t *client_show(struct berth *client, const char *id, struct error *err)
{
    json_t *reply = ask_without_page(client, id, err), *batch = get(reply, "batch");
    json_t *view = json_incref(batch ? batch : json_array_get(get(reply, "page"), 0));
    json_decref(reply);
    return view;
}

char *client_log_folder(struct berth *client, const char *id)
{
    json_t *reply = ask_without_page(client, id, NULL);
    char *folder = get(reply, "logs") ? xstrdup(get_text(reply, "logs")) : NULL;
    json_decref(reply);
    return folder;
}

json_t *client_why(struct berth *client, const char *id, struct error *err)
{
    return client_call_about(client, request_about("why", id), err);
}

json_t *client_gpus(struct berth *client, struct error *err)
{
    struct scope scope;
    json_t *request = message_create("gpus");
    scope_capture(&scope);
    put(request, "scope", scope_to_json(&scope));
    scope_free(&scope);
    return client_call(client, request, err);
}

json_t *client_wait(struct berth *client, const char *id, bool unless_held, double seconds,
                    struct error *err)
{
    json_t *request = request_about("watch", id);
    put_bool(request, "unless_held", unless_held);
    put_real(request, "timeout", seconds);
    return client_call_about(client, request, err);
}
