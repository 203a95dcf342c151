/* A connection on the event loop. Its messages are held back until the iteration commits. */
#pragma once

#include "base/channel.h"
#include "daemon/loop/task.h"

struct peer {
    struct loop *loop; /* NULL while the peer is closed. */
    struct channel channel;
    ev_io reader, writer;
    struct json_parser *parser; /* NULL unless a long message is being parsed, in slices. */
    struct task parsing;
    struct link unsent;
    bool has_unsent, hanging_up;
    void *owner;
    void (*on_message)(void *owner, json_t *message); /* It must not close the peer. */
    void (*on_close)(void *owner);                    /* The peer is already closed. */
};

/* Set `owner` and the callbacks first. Each iteration reads peers of a higher priority first. */
void peer_open(struct peer *peer, struct loop *loop, int fd, int priority);
void peer_close(struct peer *peer);

static inline bool peer_is_open(const struct peer *peer)
{
    return peer->loop != NULL;
}

/* Takes over the message. If the peer is closed, the message is dropped. */
void peer_send(struct peer *peer, json_t *message);

/* Ends the connection once its messages have been sent. on_close follows in a later iteration. */
void peer_hang_up(struct peer *peer);

/* Sends the messages that have been held back. Call it only after a commit. */
void peers_flush(struct loop *loop);

/* Drops the messages that have been held back, and sends this one at once instead. */
void peer_retract(struct peer *peer, json_t *message);
