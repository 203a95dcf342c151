/* A connection on the event loop. What is sent to it waits for the end of the turn. */
#pragma once

#include "base/channel.h"
#include "daemon/daemon.h"

struct peer {
    struct daemon *daemon;
    struct channel channel;
    ev_io reader, writer;
    struct link unsent;
    bool has_unsent, hanging_up;
    void *owner;
    void (*on_message)(void *owner, json_t *message); /* must not close the peer */
    void (*on_close)(void *owner);                    /* the peer is closed already */
};

/* Set `owner` and the handlers first. Peers of a higher priority are heard first in each turn. */
void peer_open(struct peer *peer, struct daemon *daemon, int fd, int priority);
void peer_close(struct peer *peer);

static inline bool peer_is_open(const struct peer *peer)
{
    return peer->daemon != NULL;
}

/* Takes over the message. One for a peer that is closed is dropped. */
void peer_send(struct peer *peer, json_t *message);

/* Ends the connection once what is queued has been sent; on_close follows in a later turn. */
void peer_hang_up(struct peer *peer);

void peers_flush(struct daemon *daemon);

/* Drops what has yet to be sent in this turn, and sends `message` at once in its place. */
void peer_retract(struct peer *peer, json_t *message);
