#include "daemon/requests/watch.h"

#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/attempts/foreground.h"
#include "daemon/jobs/dependencies.h"
#include "daemon/views/forecast.h"
#include "daemon/views/views.h"
#include "daemon/views/why.h"

/* Progress is reported no more often than this, so that watching does not slow a fast batch. */
#define PROGRESS_SECONDS 0.1

static json_t *changes_if_due(const struct client *client, double *next)
{
    double latest = client->watch_since + get_real(client->watch, "timeout");
    if (clock_steady() >= latest ||
        client->server->jobs->changes_for_heads != get_int(client->watch, "changes"))
        return json_object();
    *next = MIN(*next, latest);
    return NULL;
}

/* Returns the reply if it is due. Otherwise it lowers `next` to the time at which it may be. */
static json_t *reply_if_due(const struct client *client, double *next)
{
    if (get(client->watch, "changes"))
        return changes_if_due(client, next);
    struct job_id id;
    struct error err;
    struct batch *batch =
        batch_find(client->server->jobs, get_text(client->watch, "id"), &id, &err);
    if (!batch)
        return error_reply(&err);
    int64_t counts[JOB_STATE_COUNT];
    batch_count(batch, id.number, counts);
    bool inactive = job_count_in(counts, JOB_STATES_ACTIVE) == 0;
    bool finished = inactive && (counts[JOB_HELD] == 0 || get_bool(client->watch, "unless_held"));
    const struct batch *halted = halted_blocker(client->server->jobs, id);
    double now = clock_steady(), earliest = client->watch_since + PROGRESS_SECONDS;
    double latest = get(client->watch, "timeout")
                        ? client->watch_since + get_real(client->watch, "timeout")
                        : INFINITY;
    bool due = finished || halted || now >= latest, progress = get_bool(client->watch, "progress");
    if (!due)
        *next = MIN(*next, progress && now < earliest ? MIN(earliest, latest) : latest);
    if (!due && (!progress || now < earliest))
        return NULL;

    struct buffer why = {0};
    uint64_t cause = finished || counts[JOB_RUNNING]
                         ? 0
                         : explain_waiting(&why, client->server->attempts, batch);
    int64_t state = hash_bytes(cause + !!batch->warning, counts, sizeof counts) >> 1;
    json_t *reply = NULL;
    if (due || state != get_int(client->watch, "seen")) {
        reply = json_object();
        put(reply, "counts", view_counts(counts));
        put_int(reply, "state", state);
        put_bool(reply, "finished", finished);
        put_bool(reply, "halted", halted);
        put_text(reply, "unreported",
                 halted && halted_for_metric(halted) ? halted->base.request.objective.metric
                                                     : NULL);
        put_text(reply, "warning", id.number ? NULL : batch->warning);
        put(reply, "best", id.number ? NULL : view_best(batch));
        put_text(reply, "sweep",
                 halted ? job_id_format((struct job_id){halted->record.id}).text : NULL);
        put_text(reply, "why", cause ? why.data : NULL);
        if (progress && !batch->cluster) {
            struct outlook outlook = {client->server->attempts};
            put(reply, "expected_end", outlook_end(&outlook, batch, id.number));
            outlook_free(&outlook);
        }
    }
    buffer_free(&why);
    return reply;
}

/*
 * {id, timeout, unless_held, progress, seen} is answered when the job or batch has finished, when
 * a halted sweep keeps it from finishing, or at the timeout. With `progress`, it is also answered
 * once the "state" of a reply differs from `seen`, and has "expected_end" unless the jobs run
 * on other machines.
 *
 * {changes, timeout} is answered once there is urgent news for a head: see requests/for_head.c.
 */
int handle_watch(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    (void)reply, (void)err;
    json_decref(client->watch);
    client->watch = json_incref((json_t *)request);
    client->watch_since = clock_steady();
    return ANSWER_LATER;
}

void notify_watchers(struct server *server)
{
    double next = INFINITY;
    list_each (client, &server->clients, struct client, link) {
        json_t *reply = client->watch ? reply_if_due(client, &next) : NULL;
        if (!reply)
            continue;
        peer_send(&client->peer, reply);
        json_decref(client->watch);
        client->watch = NULL;
    }
    ev_timer_stop(server->jobs->loop->ev, &server->watch_timer);
    if (!isinf(next)) {
        ev_timer_set(&server->watch_timer, next - clock_steady(), 0);
        ev_timer_start(server->jobs->loop->ev, &server->watch_timer);
    }
}

void notify_foreground(struct attempts *attempts)
{
    list_each (keeper, &attempts->keepers->waiting, struct keeper_link, link) {
        struct batch *batch = foreground_batch(attempts, keeper);
        struct buffer text = {0};
        uint64_t cause = explain_job(&text, attempts, batch, 0);
        if (batch_is_finished(batch))
            foreground_release(attempts, (struct job_id){batch->record.id}, text.data);
        else if (cause)
            keeper_tell_waiting(keeper, cause, text.data);
        buffer_free(&text);
    }
}
