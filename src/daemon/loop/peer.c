#include "daemon/loop/peer.h"

#include <sys/socket.h>

/* json_read() takes a few milliseconds for this much. */
#define MOST_PARSED_AT_ONCE (128 * KIB)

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

static void cut_off(struct peer *peer)
{
    peer_close(peer);
    peer->on_close(peer->owner);
}

/*
 * Takes over the message, and returns whether the peer is still open. It is cut off if it has sent
 * invalid JSON, or keeps asking without reading the replies.
 */
static bool deliver(struct peer *peer, json_t *message)
{
    if (message)
        peer->on_message(peer->owner, message);
    bool open = message && peer->channel.out.length <= 2 * CHANNEL_MAX_MESSAGE;
    json_decref(message);
    if (!open)
        cut_off(peer);
    return open;
}

static void deliver_waiting(struct peer *peer)
{
    size_t length;
    for (const char *text; (text = channel_next_text(&peer->channel, &length));) {
        if (length > MOST_PARSED_AT_ONCE) {
            ev_io_stop(peer->loop->ev, &peer->reader); /* Reading would move the text. */
            peer->parser = json_parser_create(text, length);
            task_start(&peer->parsing);
            return;
        }
        if (!deliver(peer, json_read(text, length, NULL)))
            return;
    }
}

static bool parse_some(void *owner, const struct slice *slice)
{
    return parse_in_slice(((struct peer *)owner)->parser, slice);
}

static void on_parsed(void *owner)
{
    struct peer *peer = owner;
    json_t *message = json_parser_finish(peer->parser);
    peer->parser = NULL;
    ev_io_start(peer->loop->ev, &peer->reader);
    if (deliver(peer, message))
        deliver_waiting(peer);
}

static void on_readable(struct ev_loop *ev, ev_io *reader, int events)
{
    (void)ev, (void)events;
    struct peer *peer = reader->data;
    if (channel_fill(&peer->channel) == 0)
        deliver_waiting(peer);
    else
        cut_off(peer);
}

void peer_open(struct peer *peer, struct loop *loop, int fd, int priority)
{
    peer->loop = loop;
    peer->hanging_up = false;
    peer->parsing = (struct task){loop, peer, parse_some, on_parsed};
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
    task_stop(&peer->parsing);
    json_parser_destroy(peer->parser);
    peer->parser = NULL;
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
