#include "client/fetch/events.h"

#include "base/text.h"
#include "base/units.h"

#define LARGEST_PIECE (16 * MIB)

bool event_is(const json_t *event, const char *op)
{
    return streq(get_text(event, "op"), op);
}

int fetch_write_event(const json_t *event, const char *bytes, void *data, struct error *err)
{
    FILE *stream = data;
    char *line = json_to_text(event);
    fprintf(stream, "%s\n", line);
    free(line);
    if (bytes)
        fwrite(bytes, 1, get_int(event, "size"), stream);
    return fflush(stream) != 0 || ferror(stream) ? fail_errno(err, "cannot write the output") : 0;
}

/* A program that uses libberth may handle signals without SA_RESTART. */
static bool read_exactly(FILE *stream, char *bytes, size_t size)
{
    for (size_t got = 0; (got += fread(bytes + got, 1, size - got, stream)) < size;) {
        if (feof(stream) || errno != EINTR)
            return false;
        clearerr(stream);
    }
    return true;
}

json_t *fetch_read_event(FILE *stream, struct buffer *bytes, struct error *err)
{
    buffer_clear(bytes);
    for (char c; bytes->length < LARGEST_PIECE && read_exactly(stream, &c, 1) && c != '\n';)
        buffer_add_char(bytes, c);
    const char *complaint = skip_prefix(buffer_text(bytes), "berth: ");
    if (complaint) {
        fail(err, "%s", complaint);
        return NULL;
    }
    json_t *event = json_read(buffer_text(bytes), bytes->length, NULL);
    size_t size = get_int(event, "size");
    buffer_clear(bytes);
    if (event && size <= LARGEST_PIECE && read_exactly(stream, buffer_reserve(bytes, size), size)) {
        buffer_commit(bytes, size);
        return event;
    }
    json_decref(event);
    fail(err, "the transfer broke off; try again");
    return NULL;
}
