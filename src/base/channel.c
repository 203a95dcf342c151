#include "base/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"

void channel_open(struct channel *channel, int fd)
{
    *channel = (struct channel){.fd = fd};
}

void channel_close(struct channel *channel)
{
    close_fd(&channel->fd);
    buffer_free(&channel->in);
    buffer_free(&channel->out);
    channel_open(channel, -1);
}

void channel_queue(struct channel *channel, json_t *message)
{
    json_write(&channel->out, message);
    buffer_add_char(&channel->out, '\n');
    json_decref(message);
}

/* Empties a buffer, and frees its memory if a large message made it grow. */
static void recycle(struct buffer *buffer)
{
    if (buffer->capacity > 256 * KIB)
        buffer_free(buffer);
    buffer_clear(buffer);
}

int channel_flush(struct channel *channel)
{
    int result = 0;
    while (result == 0 && channel->sent < channel->out.length) {
        ssize_t sent = send(channel->fd, channel->out.data + channel->sent,
                            channel->out.length - channel->sent, MSG_NOSIGNAL);
        if (sent >= 0)
            channel->sent += sent;
        else if (errno == EAGAIN)
            return 0;
        else if (errno != EINTR)
            result = -1;
    }
    recycle(&channel->out);
    channel->sent = 0;
    return result;
}

int channel_send(struct channel *channel, json_t *message)
{
    channel_queue(channel, message);
    return channel_flush(channel);
}

int channel_fill(struct channel *channel)
{
    buffer_drop_front(&channel->in, channel->taken);
    channel->searched -= channel->taken;
    channel->taken = 0;
    if (channel->in.length == 0)
        recycle(&channel->in);
    if (channel->in.length > CHANNEL_MAX_MESSAGE)
        return -1;
    size_t room = MIN(channel->in.length + 16 * KIB, MIB);
    ssize_t got = read(channel->fd, buffer_reserve(&channel->in, room), room);
    if (got > 0)
        buffer_commit(&channel->in, got);
    return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR)) ? 0 : -1;
}

const char *channel_next_text(struct channel *channel, size_t *length)
{
    const char *data = buffer_text(&channel->in), *start = data + channel->taken;
    const char *end =
        memchr(data + channel->searched, '\n', channel->in.length - channel->searched);
    if (!end) {
        channel->searched = channel->in.length;
        return NULL;
    }
    channel->taken = channel->searched = end + 1 - data;
    *length = end - start;
    return start;
}

int channel_next(struct channel *channel, json_t **message, struct error *err)
{
    size_t length;
    const char *text = channel_next_text(channel, &length);
    if (!text)
        return 0;
    *message = json_read(text, length, err);
    return *message ? 1 : -1;
}

json_t *channel_receive(struct channel *channel, double deadline, struct error *err)
{
    json_t *message = NULL;
    int found;
    while ((found = channel_next(channel, &message, err)) == 0) {
        struct pollfd watch = {channel->fd, POLLIN, 0};
        int ready = poll(&watch, 1, poll_timeout(deadline));
        if (ready == 0 || (ready > 0 && channel_fill(channel) < 0)) {
            errno = ready ? ECONNRESET : ETIMEDOUT;
            fail(err, ready ? "the connection closed" : "no answer came in time");
            return NULL;
        }
    }
    if (found < 0)
        errno = EPROTO;
    return message;
}

static int open_socket(const char *path, int flags, struct sockaddr_un *address, struct error *err)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address->sun_path) {
        errno = ENAMETOOLONG;
        return fail(err, "%s is too long for a socket; set BERTH_RUNTIME_DIR to a short path",
                    path);
    }
    copy_text(address->sun_path, sizeof address->sun_path, path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    return fd < 0 ? fail_errno(err, "cannot create a socket") : fd;
}

static struct ucred peer_of(int fd)
{
    struct ucred peer = {.uid = -1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

int socket_listen(const char *path, struct error *err)
{
    struct sockaddr_un address;
    int fd = open_socket(path, SOCK_NONBLOCK, &address, err);
    if (fd >= 0 &&
        (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0)) {
        fail_errno(err, "cannot listen on %s", path);
        close_fd(&fd);
    }
    return fd;
}

int socket_connect(const char *path, int flags, struct error *err)
{
    struct sockaddr_un address;
    int fd = open_socket(path, flags, &address, err);
    if (fd < 0)
        return -1;
    if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof address)) < 0) {
        fail_errno(err, "cannot connect to %s", path);
        close_fd(&fd);
    } else if (peer_of(fd).uid != geteuid()) {
        errno = EPERM;
        fail(err, "another user listens on %s; have it removed", path);
        close_fd(&fd);
    }
    return fd;
}

int socket_accept(int listener, int flags)
{
    int fd;
    while ((fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | flags)) >= 0 &&
           peer_of(fd).uid != geteuid())
        close(fd);
    return fd;
}

int socket_peer_pid(int fd)
{
    return peer_of(fd).pid;
}
