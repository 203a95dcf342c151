#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "client/client.h"

/* A request that crashes the daemon must not be resent for ever. */
#define MOST_TRIES 20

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

json_t *client_call(struct berth *client, json_t *request, struct error *err)
{
    json_t *reply = NULL;
    put_int(request, "protocol", PROTOCOL_VERSION);
    for (int tries = 1; send_request(client, request, err) == 0; tries++) {
        double asked = clock_steady();
        if ((reply = channel_receive(&client->channel, INFINITY, NULL)))
            break;
        channel_close(&client->channel);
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
    json_decref(request);
    return unless_error(reply, err);
}
