/*
 * What comes from another machine. The input is read as the events of a fetch, and as a snapshot's
 * archive. Neither may name a path outside its folder.
 *
 * The linker leads the receiver's calls of a destination here, so nothing is unpacked.
 */
#include "fuzz.h"

#include "client/fetch/destination.h"
#include "client/fetch/fetch.h"
#include "client/snapshot.h"

struct destination {
    bool committed;
};

static size_t committed;

__typeof__(destination_open) __wrap_destination_open;
__typeof__(destination_write) __wrap_destination_write;
__typeof__(destination_commit) __wrap_destination_commit;
__typeof__(destination_close) __wrap_destination_close;

struct destination *__wrap_destination_open(const char *path, const json_t *job, struct error *err)
{
    (void)job, (void)err;
    const char *id = skip_prefix(path, "berth-");
    require(id && !id[strspn(id, "0123456789./")] && !strstr(id, ".."));
    return xcalloc(1, sizeof(struct destination));
}

int __wrap_destination_write(struct destination *destination, const char *bytes, size_t length,
                             struct error *err)
{
    (void)err;
    require(!destination->committed && bytes[length] == '\0');
    return 0;
}

int __wrap_destination_commit(struct destination *destination, struct strings *notices,
                              struct error *err)
{
    (void)notices, (void)err;
    require(!destination->committed);
    destination->committed = true;
    committed++;
    return 0;
}

void __wrap_destination_close(struct destination *destination)
{
    free(destination);
}

static void check_fetch(const struct buffer *input)
{
    FILE *stream = fmemopen(input->data, input->length, "r");
    struct receiver receiver = {0};
    struct buffer bytes = {0};
    struct error err = {0};
    int result = committed = 0;
    while (result == 0 && !receiver.ended) {
        json_t *event = fetch_read_event(stream, &bytes, &err);
        require(!event || (size_t)get_int(event, "size") == bytes.length);
        result = event ? receiver_take(event, buffer_text(&bytes), &receiver, &err) : -1;
        json_decref(event);
    }
    /* A stream that is cut short is never taken for a whole one. */
    json_t *answer = receiver_conclude(&receiver, &err);
    require(!answer || (result == 0 && json_array_size(get(answer, "jobs")) == committed));
    json_decref(answer);
    receiver_free(&receiver);
    buffer_free(&bytes);
    fclose(stream);
}

static void check_archive(const struct buffer *input)
{
    struct snapshot snapshot = {.archive = *input};
    json_t *paths = snapshot_list(&snapshot), *path;
    size_t i;
    json_array_foreach (paths, i, path)
        require(*text_of(path) == '/' && !strstr(text_of(path), "/../") &&
                snapshot_has(&snapshot, text_of(path)));
    json_decref(paths);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    struct buffer input = {0};
    buffer_add(&input, data, size);
    check_fetch(&input);
    check_archive(&input);
    buffer_free(&input);
    return 0;
}
