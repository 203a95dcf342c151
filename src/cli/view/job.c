#include "cli/view/job.h"

#include <sys/stat.h>

#include "cli/follow.h"
#include "client/describe.h"
#include "client/report/rows.h"

#define MOST_BYTES (4 * MIB)

static json_t *find_job(struct berth *client, const json_t *query, struct error *err)
{
    const char *id = options_value(query, "id");
    json_t *view = client_show(client, id ? id : "", err);
    if (!view_is_batch(view))
        return view;
    refuse(err, "%s is a batch; choose one of its jobs", get_text(view, "id"));
    json_decref(view);
    return NULL;
}

json_t *answer_origin(struct berth *client, const json_t *query, struct error *err)
{
    json_t *job = find_job(client, query, err), *origin = job ? describe_origin(job) : NULL;
    json_decref(job);
    return origin;
}

/* Leaves `value` unchanged if the query lacks the name. */
static int read_number(const json_t *query, const char *name, int64_t most, int64_t *value,
                       struct error *err)
{
    const char *text = options_value(query, name);
    return text ? parse_integer(name, text, 0, most, value, err) : 0;
}

/* Where only the end of a log is read, its first line is likely to be cut. */
static json_t *read_lines(const char *path, size_t bytes, bool is_whole)
{
    struct strings lines = {0};
    read_log_tail(path, bytes, &lines);
    json_t *list = json_inert_list(&lines);
    if (!is_whole && lines.count > 1)
        json_array_remove(list, 0);
    strings_free(&lines);
    return list;
}

json_t *answer_log(struct berth *client, const json_t *query, struct error *err)
{
    int64_t attempt = 0, bytes = MOST_BYTES, known_size = -1;
    json_t *job;
    if (read_number(query, "attempt", INT32_MAX, &attempt, err) < 0 ||
        read_number(query, "bytes", MOST_BYTES, &bytes, err) < 0 ||
        read_number(query, "size", INT64_MAX, &known_size, err) < 0 ||
        !(job = find_job(client, query, err)))
        return NULL;
    const json_t *chosen = attempt ? json_array_get(get(job, "history"), attempt - 1) : job;
    const char *path = get_text(chosen, "log");
    struct stat info;
    int64_t size = stat(path, &info) == 0 ? info.st_size : 0;

    json_t *answer = json_object();
    put_text(answer, "state", describe_state(job).text);
    put(answer, "message", json_inert(get_text(chosen, "message")));
    put_owned_text(answer, "command", describe_command(get(job, "command")));
    put_int(answer, "attempts", get_int(job, "attempts"));
    put_bool(answer, "logged", *path);
    put_int(answer, "size", size);
    if (size != known_size)
        put(answer, "lines", read_lines(path, bytes, size <= bytes));
    json_decref(job);
    return answer;
}
