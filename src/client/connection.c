#include <math.h>
#include <poll.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "client/client.h"

/* A request that crashes the daemon must not be resent for ever. */
#define MOST_TRIES 20

/* During an outage, a client that waits tries this often to start a daemon. */
#define OUTAGE_SECONDS 0.5

struct berth *client_create(struct error *err)
{
    struct berth *client = xcalloc(1, sizeof *client);
    channel_open(&client->channel, -1);
    if (home_locate(&client->home, err) == 0)
        return client;
    client_destroy(client);
    return NULL;
}

void client_destroy(struct berth *client)
{
    if (!client)
        return;
    channel_close(&client->channel);
    home_free(&client->home);
    free(client);
}

json_t *unless_error(json_t *reply, struct error *err)
{
    if (!get(reply, "error"))
        return reply;
    error_set(err, get_bool(reply, "refused"), 0, "%s", get_text(reply, "error"));
    json_decref(reply);
    return NULL;
}

static int send_request(struct berth *client, json_t *request, struct error *err)
{
    if (client_connect(client, err) < 0)
        return -1;
    channel_queue(&client->channel, json_incref(request));
    if (client->channel.out.length > CHANNEL_MAX_MESSAGE) {
        channel_close(&client->channel);
        return refuse(err, "the request is larger than the limit of %s; split it",
                      format_size(CHANNEL_MAX_MESSAGE).text);
    }
    channel_flush(&client->channel); /* A failure here shows up as a missing answer. */
    return 0;
}

static json_t *call(struct berth *client, json_t *request, struct error *err)
{
    json_t *reply = NULL;
    client->in_outage = false;
    for (int tries = 1; send_request(client, request, err) == 0; tries++) {
        double asked = clock_steady();
        if ((reply = channel_receive(&client->channel, INFINITY, err)))
            break;
        bool unreadable = errno == EPROTO;
        channel_close(&client->channel);
        if (unreadable) {
            fail(err, "cannot read the daemon's answer: %s", err->text);
            break;
        }
        if (clock_steady() > asked + 1)
            tries = 0;
        if (get_bool(request, "once") || tries == MOST_TRIES) {
            fail(err,
                 "the daemon ended before it answered; check 'berth ls', and see %s/daemon.log",
                 client->home.store);
            break;
        }
        put_bool(request, "again", true);
    }
    if (get_bool(reply, "outage")) {
        client->in_outage = true;
        channel_close(&client->channel);
    }
    return unless_error(reply, err);
}

json_t *client_call(struct berth *client, json_t *request, struct error *err)
{
    struct error cause;
    bool is_watch = streq(get_text(request, "op"), "watch");
    bool is_timed = json_is_number(get(request, "timeout")) && !client->on_outage;
    double deadline = is_timed ? clock_steady() + get_real(request, "timeout") : INFINITY;
    client->has_watched |= is_watch;
    bool waits = client->on_outage ? client->has_watched && !get_bool(request, "once") : is_watch;

    put_int(request, "protocol", PROTOCOL_VERSION);
    json_t *reply = call(client, request, &cause);
    for (bool first = true; !reply && waits && client->in_outage && client->has_connected;
         first = false) {
        if (first && client->on_outage)
            client->on_outage(cause.text);
        poll(NULL, 0, poll_timeout(MIN(deadline, clock_steady() + OUTAGE_SECONDS)));
        reply = clock_steady() < deadline ? call(client, request, &cause) : json_object();
    }
    if (!reply && err)
        *err = cause;
    json_decref(request);
    return reply;
}
