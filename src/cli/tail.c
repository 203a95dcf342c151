/* Reads and follows the logs of jobs. */
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/follow.h"
#include "cli/output.h"
#include "cli/retry_hint.h"
#include "client/filter.h"
#include "client/logs.h"

#define LOG_POLL_SECONDS 0.1
#define LOG_TAIL_LINES 10

static int write_out(const char *bytes, size_t length, void *data, struct error *err)
{
    struct log_copy *copy = data;
    if (length > 0)
        copy->mid_line = bytes[length - 1] != '\n';
    return write_all(copy->fd, bytes, length) < 0 ? fail_errno(err, "cannot write the output") : 0;
}

static int copy_from(const char *path, bool from_tail, off_t *offset, struct log_copy *copy,
                     struct error *err)
{
    return from_tail ? log_read_tail(path, copy->tail.value, offset, write_out, copy, err)
                     : log_read(path, offset, write_out, copy, err);
}

int copy_log_file(const char *path, struct log_copy *copy, struct error *err)
{
    return copy_from(path, copy->tail.present, &(off_t){0}, copy, err);
}

/* Fails if the job cannot start because of a halted sweep. */
static int await_output(struct berth *client, const char *id, struct error *err)
{
    json_t *answer = client_wait(client, id, false, LOG_POLL_SECONDS, NULL);
    char *halt = get_bool(answer, "halted") ? describe_halt(id, answer) : NULL;
    int result = halt ? fail(err, "%s", halt) : 0;
    free(halt);
    json_decref(answer);
    return result;
}

int copy_log(struct berth *client, const json_t *job, struct log_copy *copy, struct error *err)
{
    const char *id = get_text(job, "id");
    json_t *view = json_incref((json_t *)job);
    int current = copy->attempt ? copy->attempt : MAX(get_int(job, "attempts"), 1), result = 0;
    bool from_tail = copy->tail.present;
    for (off_t offset = 0; result == 0;) {
        /* The view is read before the log, so the log of an attempt that has ended is complete. */
        const json_t *entry = json_array_get(get(view, "history"), current - 1);
        const char *path = get_text(entry, "log");
        bool final = view_is_in(view, JOB_STATES_FINAL);
        result = copy_from(path, from_tail, &offset, copy, err);
        from_tail = false;
        if (!copy->follow || (copy->attempt && get(entry, "ended")) ||
            (final && current >= get_int(view, "attempts")))
            break;
        if (current < get_int(view, "attempts")) {
            say("attempt %d of job %s", ++current, id);
            offset = 0;
            continue;
        }
        if (result < 0 || (result = await_output(client, id, err)) < 0)
            break;
        json_decref(view);
        result = (view = client_show(client, id, err)) ? 0 : -1;
    }
    json_decref(view);
    return result;
}

/* Returns the length of the escape sequence, such as a colour, that begins `text`, or 0. */
static size_t escape_length(const char *text)
{
    if (!skip_prefix(text, "\033["))
        return 0;
    size_t length = 2 + strspn(text + 2, "0123456789;:?");
    return text[length] >= '@' && text[length] <= '~' ? length + 1 : 0;
}

void read_log_tail(const char *path, size_t bytes, struct strings *lines)
{
    char *tail = xcalloc(bytes + 1, 1);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    ssize_t got = size > 0 ? pread(fd, tail, bytes, MAX(size - (off_t)bytes, 0)) : 0;
    struct buffer line = {0};
    for (ssize_t i = 0; i < got; i += MAX(escape_length(tail + i), 1)) {
        if (tail[i] == '\n')
            strings_add_owned(lines, buffer_take(&line));
        else if (tail[i] == '\r' && !strchr("\r\n", tail[i + 1]))
            buffer_clear(&line);
        else if (tail[i] == '\0' || tail[i] == '\t')
            buffer_add_text(&line, tail[i] ? "    " : "\\x00");
        else if (tail[i] != '\r' && !escape_length(tail + i))
            buffer_add_char(&line, tail[i]);
    }
    if (line.length)
        strings_add(lines, line.data);
    buffer_free(&line);
    close_fd(&fd);
    free(tail);
}

static void show_log_tail(const char *path)
{
    struct strings lines = {0};
    read_log_tail(path, 4 * KIB, &lines);
    for (size_t i = lines.count - MIN(lines.count, LOG_TAIL_LINES); i < lines.count; i++)
        say("  | %s", lines.items[i]);
    strings_free(&lines);
}

static int keep_first_failure(json_t *job, void *found, struct error *err)
{
    *(json_t **)found = json_incref(job);
    return fail(err, "found");
}

void explain_failure(struct berth *client, const char *id, bool with_log)
{
    json_t *job = NULL;
    client_each_match(client, id, 0, &(struct job_filter){STATE_BIT(JOB_FAILED)},
                      keep_first_failure, &job, NULL);
    json_t *why = client_why(client, job ? get_text(job, "id") : id, NULL);
    if (why && get(job, "log") && !get(job, "message"))
        say("%s; see 'berth logs %s'", get_text(why, "why"), get_text(job, "id"));
    else if (why)
        say("%s", get_text(why, "why"));
    if (with_log && get(job, "log") && !get(job, "message"))
        show_log_tail(get_text(job, "log"));
    if (job)
        suggest_retries(client, id);
    json_decref(why);
    json_decref(job);
}
