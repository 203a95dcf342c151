#include "daemon/requests/continuation.h"

#include "base/alloc.h"
#include "daemon/dispatch/events.h"

struct continuation {
    struct server *server;
    struct client *client; /* NULL once it has left. */
    json_t *request, *reply;
    request_slice *work;
    void *state;
    struct task task;
};

static bool resume(void *owner, const struct slice *slice)
{
    struct continuation *continuation = owner;
    struct error err;
    dispatcher_handle_events(continuation->server->dispatcher);
    int result = continuation->work(continuation->state, slice, &err);
    if (result != ANSWER_LATER && continuation->client)
        peer_send(&continuation->client->peer,
                  result < 0 ? error_reply(&err) : json_incref(continuation->reply));
    return result != ANSWER_LATER;
}

static void destroy(void *owner)
{
    struct continuation *continuation = owner;
    if (continuation->client)
        continuation_detach(continuation->client);
    json_decref(continuation->request);
    json_decref(continuation->reply);
    free(continuation);
}

int answer_in_slices(struct client *client, const json_t *request, json_t *reply,
                     request_slice *work, void *state, struct error *err)
{
    struct slice slice = slice_begin();
    int result = work(state, &slice, err);
    if (result != ANSWER_LATER)
        return result;
    continuation_detach(client);
    client->sample_needed = 0; /* Otherwise the next sample would repeat the request. */
    struct continuation *continuation = client->continuation = xcalloc(1, sizeof *continuation);
    *continuation = (struct continuation){
        .server = client->server,
        .client = client,
        .request = json_incref((json_t *)request),
        .reply = json_incref(reply),
        .work = work,
        .state = state,
        .task = {client->server->jobs->loop, continuation, resume, destroy},
    };
    task_start(&continuation->task);
    return ANSWER_LATER;
}

void continuation_detach(struct client *client)
{
    if (client->continuation)
        client->continuation->client = NULL;
    client->continuation = NULL;
}
