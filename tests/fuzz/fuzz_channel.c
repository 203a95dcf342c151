/* A stream must give the same messages however it is split. The first byte sizes the pieces. */
#include "fuzz.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/files.h"

/* In both of these, null stands for a line that is not JSON. */
static json_t *read_directly(const char *stream, size_t size)
{
    json_t *messages = json_array();
    for (const char *line = stream, *end; (end = memchr(line, '\n', stream + size - line));
         line = end + 1) {
        json_t *message = json_read(line, end - line, NULL);
        json_array_append_new(messages, message ? message : json_null());
    }
    return messages;
}

static json_t *read_in_pieces(const char *stream, size_t size, size_t piece)
{
    int ends[2];
    struct channel channel;
    json_t *messages = json_array(), *message;
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    channel_open(&channel, ends[0]);
    for (size_t sent = 0; sent < size; sent += piece) {
        require(write_all(ends[1], stream + sent, MIN(piece, size - sent)) == 0);
        require(channel_fill(&channel) == 0);
        for (int found; (found = channel_next(&channel, &message, NULL)) != 0;)
            json_array_append_new(messages, found > 0 ? message : json_null());
    }
    close(ends[1]);
    require(channel_fill(&channel) < 0);
    channel_close(&channel);
    return messages;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const char *stream = (const char *)data + 1;
    json_t *expected = read_directly(stream, size - 1);
    json_t *received = read_in_pieces(stream, size - 1, data[0] + 1);
    require(json_equal(expected, received));
    json_decref(expected);
    json_decref(received);
    return 0;
}
