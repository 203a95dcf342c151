/* Carries JSON messages, one to a line, over a blocking or non-blocking Unix socket. */
#pragma once

#include "base/json.h"
#include "base/units.h"

#define CHANNEL_MAX_MESSAGE (128 * MIB)

struct channel {
    int fd; /* It is -1 when closed. */
    struct buffer in, out;
    /* `taken` and `searched` are offsets into `in`, and `sent` is an offset into `out`. */
    size_t taken, searched, sent;
};

void channel_open(struct channel *channel, int fd);
void channel_close(struct channel *channel);

/* Takes over the message and holds it for channel_flush(). */
void channel_queue(struct channel *channel, json_t *message);

/* Writes what the socket will take. Returns -1 if the peer is gone. */
int channel_flush(struct channel *channel);

/* Queues the message and flushes the channel. */
int channel_send(struct channel *channel, json_t *message);

/* Reads once. Returns -1 at the end of the stream, or if a message is too large. */
int channel_fill(struct channel *channel);

/* Returns 1 and the next message, 0 if no whole message has been read, or -1 for a bad one. */
int channel_next(struct channel *channel, json_t **message, struct error *err);

/* Takes that message unparsed, or returns NULL. The text lasts until channel_fill(). */
const char *channel_next_text(struct channel *channel, size_t *length);

/* Waits for a message until a steady time. On failure errno is ETIMEDOUT, ECONNRESET or EPROTO. */
json_t *channel_receive(struct channel *channel, double deadline, struct error *err);

/* Each returns a descriptor that closes on exec. `flags` is 0 or SOCK_NONBLOCK. */
int socket_listen(const char *path, struct error *err);
int socket_connect(const char *path, int flags, struct error *err);

/* Closes connections from other users. Returns -1 if no connection is waiting. */
int socket_accept(int listener, int flags);

/* Returns the peer's pid, or 0 if the peer is in a PID namespace that we cannot see. */
int socket_peer_pid(int fd);
