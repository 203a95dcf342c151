#include "client/logs.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"

enum { CHUNK = 64 * KIB };

struct log {
    const char *path;
    int fd; /* It is -1 if there is no such file yet. */
    off_t size;
    char *chunk;
    off_t chunk_start; /* While it is read backwards, the chunk holds the bytes from here on. */
    bool failed;
};

struct span {
    off_t start, end;
};

static int log_open(struct log *log, const char *path, struct error *err)
{
    *log = (struct log){path, open(path, O_RDONLY | O_CLOEXEC)};
    if (log->fd < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "cannot read %s", path);
    if ((log->size = lseek(log->fd, 0, SEEK_END)) < 0)
        return fail_errno(err, "cannot read %s", path);
    log->chunk = xcalloc(CHUNK, 1);
    log->chunk_start = log->size;
    return 0;
}

static void log_close(struct log *log)
{
    close_fd(&log->fd);
    free(log->chunk);
}

static int pass_on(struct log *log, struct span span, log_sink *sink, void *data, struct error *err)
{
    for (ssize_t got = 1; got > 0 && span.start < span.end; span.start += got) {
        got = pread(log->fd, log->chunk, MIN(span.end - span.start, CHUNK), span.start);
        if (got < 0)
            return fail_errno(err, "cannot read %s", log->path);
        if (sink(log->chunk, got, data, err) < 0)
            return -1;
    }
    return 0;
}

int log_read(const char *path, off_t *offset, log_sink *sink, void *data, struct error *err)
{
    struct log log;
    int result = log_open(&log, path, err);
    if (result == 0)
        result = pass_on(&log, (struct span){*offset, log.size}, sink, data, err);
    *offset = MAX(*offset, log.size);
    log_close(&log);
    return result;
}

/* Returns how many bytes before `end` the chunk holds. `end` is positive, and may only fall. */
static size_t load_before(struct log *log, off_t end)
{
    if (end <= log->chunk_start) {
        log->chunk_start = MAX(end - CHUNK, 0);
        log->failed |= pread(log->fd, log->chunk, end - log->chunk_start, log->chunk_start) < 0;
    }
    return end - log->chunk_start;
}

static char byte_before(struct log *log, off_t end)
{
    return log->chunk[load_before(log, end) - 1];
}

/* Returns where the line that goes up to `end` begins. */
static off_t line_start(struct log *log, off_t end)
{
    for (; end > 0; end = log->chunk_start) {
        const char *newline = memrchr(log->chunk, '\n', load_before(log, end));
        if (newline)
            return log->chunk_start + (newline - log->chunk) + 1;
    }
    return 0;
}

/* Returns where the last state of the line that ends at `end` begins. A final \r erases nothing. */
static off_t last_state(struct log *log, off_t end)
{
    end -= byte_before(log, end) == '\n';
    while (end > 0 && byte_before(log, end) == '\r')
        end--;
    while (end > 0 && byte_before(log, end) != '\r' && byte_before(log, end) != '\n')
        end--;
    return end;
}

int log_read_tail(const char *path, int64_t lines, off_t *offset, log_sink *sink, void *data,
                  struct error *err)
{
    struct log log;
    struct span *spans = NULL; /* The last comes first. */
    size_t count = 0;
    int result = log_open(&log, path, err);
    for (off_t end = log.size; result == 0 && end > 0 && lines-- > 0;) {
        off_t start = last_state(&log, end);
        if (count > 0 && spans[count - 1].start == end)
            spans[count - 1].start = start;
        else
            APPEND(spans, count) = (struct span){start, end};
        end = lines > 0 ? line_start(&log, start) : 0;
        if (log.failed)
            result = fail_errno(err, "cannot read %s", path);
    }
    while (result == 0 && count > 0)
        result = pass_on(&log, spans[--count], sink, data, err);
    *offset = log.size;
    free(spans);
    log_close(&log);
    return result;
}

int check_has_log(const json_t *job, struct error *err)
{
    if (get_int(job, "attempts") > 0 && !get(job, "log"))
        return refuse(err, "job %s ran in a terminal, with 'berth run', so it has no log",
                      get_text(job, "id"));
    return 0;
}

static int add_bytes(const char *bytes, size_t length, void *out, struct error *err)
{
    (void)err;
    buffer_add(out, bytes, length);
    return 0;
}

int client_read_log(struct berth *client, const char *id, int64_t lines, struct buffer *out,
                    struct error *err)
{
    json_t *job = client_show(client, id, err);
    const char *path = get_text(job, "log");
    off_t offset = 0;
    int result = job ? check_has_log(job, err) : -1;
    if (result == 0 && view_is_batch(job))
        result = refuse(err, "%s is a batch; name one of its jobs, such as %s.1", id,
                        get_text(job, "id"));
    if (result == 0)
        result = lines < 0 ? log_read(path, &offset, add_bytes, out, err)
                           : log_read_tail(path, lines, &offset, add_bytes, out, err);
    json_decref(job);
    return result;
}
