/*
 * "watch" {id, timeout, unless_held, progress, seen}: answered once the job or batch has finished,
 * or at the timeout or, with `progress`, once it differs from the state `seen` in the last answer.
 */
#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/server.h"

/* Progress is reported no oftener than this, so that watching costs a fast batch nothing. */
#define PROGRESS_SECONDS 0.1

/* Returns the answer, or NULL if it is not due. Then `next` is lowered to when it may be. */
static json_t *look(struct daemon *daemon, const struct client *client, double *next)
{
    struct job_id id;
    struct error err;
    struct batch *batch = batch_find(daemon, get_text(client->watch, "id"), &id, &err);
    if (!batch)
        return error_reply(&err);
    int64_t counts[JOB_STATE_COUNT];
    jobs_count(daemon, batch, id.number, counts);
    bool still = counts[JOB_QUEUED] + counts[JOB_RUNNING] == 0;
    bool finished = still && (counts[JOB_HELD] == 0 || get_bool(client->watch, "unless_held"));
    double now = clock_steady(), earliest = client->watch_since + PROGRESS_SECONDS;
    double latest = get(client->watch, "timeout")
                        ? client->watch_since + get_real(client->watch, "timeout")
                        : INFINITY;
    bool due = finished || now >= latest, progress = get_bool(client->watch, "progress");
    if (!due)
        *next = MIN(*next, progress && now < earliest ? MIN(earliest, latest) : latest);
    if (!due && (!progress || now < earliest))
        return NULL;

    struct buffer why = {0};
    uint64_t cause = finished || counts[JOB_RUNNING] ? 0 : explain_waiting(daemon, batch, &why);
    int64_t state = hash_bytes(cause, counts, sizeof counts) >> 1;
    json_t *reply = NULL;
    if (due || state != get_int(client->watch, "seen")) {
        reply = json_object();
        put(reply, "counts", view_counts(counts));
        put_int(reply, "state", state);
        put_bool(reply, "finished", finished);
        put_bool(reply, "halted", batch->halted && still);
        put_text(reply, "why", cause ? why.data : NULL);
    }
    buffer_free(&why);
    return reply;
}

int handle_watch(struct daemon *daemon, struct client *client, const json_t *request, json_t *reply,
                 struct error *err)
{
    (void)daemon, (void)reply, (void)err;
    json_decref(client->watch);
    client->watch = json_incref((json_t *)request);
    client->watch_since = clock_steady();
    return ANSWER_LATER;
}

void watchers_notify(struct daemon *daemon)
{
    double next = INFINITY;
    list_each (client, &daemon->server->clients, struct client, link) {
        json_t *reply = client->watch ? look(daemon, client, &next) : NULL;
        if (!reply)
            continue;
        peer_send(&client->peer, reply);
        json_decref(client->watch);
        client->watch = NULL;
    }
    ev_timer_stop(daemon->loop, &daemon->server->watch_timer);
    if (!isinf(next)) {
        ev_timer_set(&daemon->server->watch_timer, next - clock_steady(), 0);
        ev_timer_start(daemon->loop, &daemon->server->watch_timer);
    }
}
