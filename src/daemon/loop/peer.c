#include "daemon/loop/peer.h"

#include <sys/socket.h>

static void flush(struct peer *peer)
{
    channel_flush(&peer->channel); /* If the other end has gone, the reader will notice. */
    if (peer->channel.out.length) {
        ev_io_start(peer->loop->ev, &peer->writer);
        return;
    }
    ev_io_stop(peer->loop->ev, &peer->writer);
    if (peer->hanging_up)
        shutdown(peer->channel.fd, SHUT_RDWR);
}

static void mark_unsent(struct peer *peer)
{
    if (!peer->has_unsent)
        list_append(&peer->loop->unsent, &peer->unsent);
    peer->has_unsent = true;
}

static void on_writable(struct ev_loop *ev, ev_io *writer, int events)
{
    (void)ev, (void)events;
    mark_unsent(writer->data); /* What this iteration has queued is not yet committed. */
}

static void on_readable(struct ev_loop *ev, ev_io *reader, int events)
{
    (void)ev, (void)events;
    struct peer *peer = reader->data;
    bool open = channel_fill(&peer->channel) == 0;
    json_t *message;
    int found;
    while ((found = channel_next(&peer->channel, &message, NULL)) > 0) {
        peer->on_message(peer->owner, message);
        json_decref(message);
    }
    /* A peer is cut off if it sends invalid JSON, or keeps asking without reading the replies. */
    if (!open || found < 0 || peer->channel.out.length > 2 * CHANNEL_MAX_MESSAGE) {
        peer_close(peer);
        peer->on_close(peer->owner);
    }
}

void peer_open(struct peer *peer, struct loop *loop, int fd, int priority)
{
    peer->loop = loop;
    peer->hanging_up = false;
    channel_open(&peer->channel, fd);
    ev_io_init(&peer->reader, on_readable, fd, EV_READ);
    ev_io_init(&peer->writer, on_writable, fd, EV_WRITE);
    ev_set_priority(&peer->reader, priority);
    peer->reader.data = peer->writer.data = peer;
    ev_io_start(loop->ev, &peer->reader);
}

void peer_close(struct peer *peer)
{
    if (!peer_is_open(peer))
        return;
    if (peer->has_unsent)
        list_remove(&peer->loop->unsent, &peer->unsent);
    peer->has_unsent = false;
    ev_io_stop(peer->loop->ev, &peer->reader);
    ev_io_stop(peer->loop->ev, &peer->writer);
    channel_close(&peer->channel);
    peer->loop = NULL;
}

void peer_send(struct peer *peer, json_t *message)
{
    if (!peer_is_open(peer)) {
        json_decref(message);
        return;
    }
    channel_queue(&peer->channel, message);
    mark_unsent(peer);
}

void peer_hang_up(struct peer *peer)
{
    if (!peer_is_open(peer))
        return;
    peer->hanging_up = true;
    mark_unsent(peer);
}

void peers_flush(struct loop *loop)
{
    list_each (peer, &loop->unsent, struct peer, unsent) {
        list_remove(&loop->unsent, &peer->unsent);
        peer->has_unsent = false;
        flush(peer);
    }
}

void peer_retract(struct peer *peer, json_t *message)
{
    buffer_clear(&peer->channel.out);
    peer->channel.sent = 0;
    channel_send(&peer->channel, message);
}
