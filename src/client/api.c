/* The public calls of libberth. include/berth.h states their contracts. */
#include <math.h>

#include "base/text.h"
#include "berth.h"
#include "client/binding.h"
#include "client/curves.h"
#include "client/disk.h"
#include "client/edit.h"
#include "client/fetch/fetch.h"
#include "client/filter.h"
#include "client/logs.h"
#include "client/report/report.h"
#include "client/submission.h"

/* Returns -1, so that a failing call can return its result. */
static int export_error(const struct error *err, struct berth_error *error)
{
    if (error) {
        error->refused = err->refused;
        copy_text(error->message, sizeof error->message, err->text);
    }
    return -1;
}

/* status_of() and json_of() take ownership of the answer, which is NULL after a failure. */
static int status_of(json_t *answer, const struct error *err, struct berth_error *error)
{
    int result = answer ? 0 : export_error(err, error);
    json_decref(answer);
    return result;
}

static char *json_of(json_t *answer, const char *member, const struct error *err,
                     struct berth_error *error)
{
    char *text = answer ? json_to_text(member ? get(answer, member) : answer) : NULL;
    status_of(answer, err, error);
    return text;
}

/* Returns what the buffer holds, or frees that and returns NULL if `result` is a failure. */
static char *text_unless_failed(int result, struct buffer *text, const struct error *err,
                                struct berth_error *error)
{
    if (result == 0)
        return buffer_take(text);
    export_error(err, error);
    buffer_free(text);
    return NULL;
}

const char *berth_version(void)
{
    return BERTH_VERSION;
}

struct berth *berth_open(struct berth_error *error)
{
    struct error err;
    struct berth *client = client_create(&err);
    if (!client)
        export_error(&err, error);
    return client;
}

void berth_close(struct berth *client)
{
    client_destroy(client);
}

static int submit(struct berth *client, const char *const *options, struct submission submission,
                  struct berth_id *id, struct berth_error *error)
{
    struct error err;
    json_t *list = json_from_strings((char *const *)options);
    submission.options = list;
    json_t *answer = client_submit(client, &submission, &err);
    if (id)
        copy_text(id->text, sizeof id->text, get_text(answer, "id"));
    json_decref(list);
    return status_of(answer, &err, error);
}

int berth_submit(struct berth *client, const char *const *options, const char *const *command,
                 struct berth_id *id, struct berth_error *error)
{
    return submit(client, options, (struct submission){.command = (char *const *)command}, id,
                  error);
}

int berth_submit_file(struct berth *client, const char *const *options, const char *path,
                      struct berth_id *id, struct berth_error *error)
{
    return submit(client, options, (struct submission){.from = path}, id, error);
}

int berth_sweep(struct berth *client, const char *const *options, const char *const *params,
                const char *const *command, struct berth_id *id, struct berth_error *error)
{
    struct submission submission = {.command = (char *const *)command,
                                    .params = params ? (char *const *)params : (char *[]){NULL}};
    return submit(client, options, submission, id, error);
}

char *berth_private_submit(struct berth *client, const char *request, struct berth_error *error)
{
    struct error err;
    return json_of(binding_submit(client, request, &err), NULL, &err, error);
}

char *berth_private_for_head(struct berth *client, const char *request, struct berth_error *error)
{
    struct error err;
    return json_of(binding_for_head(client, request, &err), NULL, &err, error);
}

int berth_wait(struct berth *client, const char *id, double timeout_seconds,
               struct berth_error *error)
{
    struct error err;
    json_t *answer =
        client_wait(client, id, false, timeout_seconds < 0 ? INFINITY : timeout_seconds, &err);
    bool over = get_bool(answer, "finished") || get_bool(answer, "halted");
    int outcome = !over                       ? BERTH_UNFINISHED
                  : answer_is_failure(answer) ? BERTH_FAILED
                                              : BERTH_SUCCEEDED;
    return status_of(answer, &err, error) < 0 ? -1 : outcome;
}

static int control(struct berth *client, const char *action, const char *id,
                   struct berth_error *error)
{
    struct error err;
    char *const ids[] = {(char *)id, NULL};
    return status_of(client_control(client, action, ids, &err), &err, error);
}

int berth_cancel(struct berth *client, const char *id, struct berth_error *error)
{
    return control(client, "cancel", id, error);
}

int berth_hold(struct berth *client, const char *id, struct berth_error *error)
{
    return control(client, "hold", id, error);
}

int berth_release(struct berth *client, const char *id, struct berth_error *error)
{
    return control(client, "release", id, error);
}

static json_t *edit(struct berth *client, const char *action, const char *id,
                    const char *const *options, struct error *err)
{
    json_t *list = json_from_strings((char *const *)options);
    json_t *answer = client_edit(client, action, (char *[]){id ? (char *)id : "", NULL}, list, err);
    json_decref(list);
    return answer;
}

int berth_edit(struct berth *client, const char *id, const char *const *options,
               struct berth_error *error)
{
    struct error err;
    return status_of(edit(client, "edit", id, options, &err), &err, error);
}

int berth_requeue(struct berth *client, const char *id, const char *const *options,
                  struct berth_error *error)
{
    struct error err;
    return status_of(edit(client, "requeue", id, options, &err), &err, error);
}

int berth_retry_with(struct berth *client, const char *id, const char *const *options,
                     struct berth_error *error)
{
    struct error err;
    return status_of(edit(client, "retry", id, options, &err), &err, error);
}

int berth_retry(struct berth *client, const char *id, int only_failed, struct berth_error *error)
{
    return berth_retry_with(client, id, (const char *[]){only_failed ? "failed" : NULL, NULL},
                            error);
}

char *berth_private_edit(struct berth *client, const char *action, const char *id,
                         const char *const *options, struct berth_error *error)
{
    struct error err;
    return json_of(edit(client, action, id, options, &err), "notices", &err, error);
}

/* A flag from a later release might ask to keep something, so it must not be ignored. */
static int check_removal_flags(int flags, struct error *err)
{
    if (flags & ~BERTH_REMOVE_FOLDERS)
        return refuse(err, "unknown flags %#x; give 0 or BERTH_REMOVE_FOLDERS", flags);
    return 0;
}

int berth_remove(struct berth *client, const char *id, int flags, struct berth_error *error)
{
    struct error err;
    char *const ids[] = {id ? (char *)id : "", NULL};
    if (check_removal_flags(flags, &err) < 0 ||
        client_remove(client, ids, flags & BERTH_REMOVE_FOLDERS, &err) < 0)
        return export_error(&err, error);
    return 0;
}

int berth_remove_older_than(struct berth *client, const char *age, int flags,
                            struct berth_error *error)
{
    struct error err;
    int count = check_removal_flags(flags, &err);
    if (count == 0)
        count =
            client_remove_older_than(client, age ? age : "", flags & BERTH_REMOVE_FOLDERS, &err);
    return count < 0 ? export_error(&err, error) : count;
}

int berth_pause(struct berth *client, const char *devices, struct berth_error *error)
{
    struct error err;
    return client_set_paused(client, true, devices, &err) < 0 ? export_error(&err, error) : 0;
}

int berth_resume(struct berth *client, const char *devices, struct berth_error *error)
{
    struct error err;
    int queue_paused = client_set_paused(client, false, devices, &err);
    return queue_paused < 0 ? export_error(&err, error) : queue_paused;
}

static int add_view(json_t *view, void *out, struct error *err)
{
    (void)err;
    buffer_add_char(out, ((struct buffer *)out)->length ? ',' : '[');
    json_write(out, view);
    return 0;
}

char *berth_jobs_with(struct berth *client, const char *id, const char *const *options,
                      struct berth_error *error)
{
    struct error err;
    struct buffer out = {0};
    struct job_filter filter = {0};
    int result = job_filter_add_options(&filter, options, &err);
    if (result == 0)
        result = client_each_match(client, id, 0, &filter, add_view, &out, &err);
    job_filter_free(&filter);
    buffer_add_text(&out, out.length ? "]" : "[]");
    return text_unless_failed(result, &out, &err, error);
}

char *berth_jobs(struct berth *client, const char *id, struct berth_error *error)
{
    return berth_jobs_with(client, id, NULL, error);
}

char *berth_show(struct berth *client, const char *id, struct berth_error *error)
{
    struct error err;
    return json_of(client_show(client, id, &err), NULL, &err, error);
}

char *berth_logs(struct berth *client, const char *id, long tail, size_t *length,
                 struct berth_error *error)
{
    struct error err;
    struct buffer out = {0};
    int result = client_read_log(client, id, tail, &out, &err);
    if (length)
        *length = out.length;
    return text_unless_failed(result, &out, &err, error);
}

/* Returns the text that answers a query, which the caller frees. */
typedef char *presenter(struct berth *client, const struct results_query *query, struct error *err);

static char *rows_as_json(struct berth *client, const struct results_query *query,
                          struct error *err)
{
    struct results results;
    struct results_query whole = *query;
    struct buffer out = {0};
    whole.detail = DETAIL_JSON;
    bool loaded = results_load(&results, client, &whole, err) == 0;
    for (size_t i = 0; loaded && i < results_shown(&results); i++) {
        char *row = results_row_json(json_array_get(results_rows(&results), i));
        buffer_printf(&out, "%s%s", i ? "," : "[", row);
        free(row);
    }
    results_free(&results);
    if (!loaded)
        return NULL;
    buffer_add_text(&out, out.length ? "]" : "[]");
    return buffer_take(&out);
}

static char *present_one(presenter *present, struct berth *client, const char *id,
                         const char *metric, int ranking, struct berth_error *error)
{
    struct error err;
    struct results_query query = {
        .ids = (char *[]){id ? (char *)id : "", NULL},
        .ranking = {metric, ranking & BERTH_RANK_HIGHEST, ranking & BERTH_RANK_LAST},
    };
    char *text = present(client, &query, &err);
    if (!text)
        export_error(&err, error);
    return text;
}

static char *present_many(presenter *present, struct berth *client, const char *const *ids,
                          const char *const *options, struct berth_error *error)
{
    struct error err;
    struct results_query query;
    json_t *flags = results_flags_of(options, &err);
    char *text = flags && results_query_read(&query, (char *const *)ids, flags, &err) == 0
                     ? present(client, &query, &err)
                     : NULL;
    if (!text)
        export_error(&err, error);
    json_decref(flags);
    return text;
}

char *berth_results(struct berth *client, const char *id, const char *metric, int ranking,
                    struct berth_error *error)
{
    return present_one(rows_as_json, client, id, metric, ranking, error);
}

char *berth_results_with(struct berth *client, const char *const *ids, const char *const *options,
                         struct berth_error *error)
{
    return present_many(rows_as_json, client, ids, options, error);
}

char *berth_report(struct berth *client, const char *id, const char *metric, int ranking,
                   struct berth_error *error)
{
    return present_one(client_report, client, id, metric, ranking, error);
}

char *berth_report_with(struct berth *client, const char *const *ids, const char *const *options,
                        struct berth_error *error)
{
    return present_many(client_report, client, ids, options, error);
}

static int add_metrics(json_t *view, void *jobs, struct error *err)
{
    (void)err;
    return json_array_append_new(jobs, client_metrics(view));
}

char *berth_metrics(struct berth *client, const char *id, struct berth_error *error)
{
    struct error err;
    json_t *jobs = json_array();
    bool listed = client_each_job(client, id ? id : "", add_metrics, jobs, &err) == 0;
    char *text = json_of(listed ? json_incref(jobs) : NULL, NULL, &err, error);
    json_decref(jobs);
    return text;
}

char *berth_fetch(struct berth *client, const char *id, const char *dest, struct berth_error *error)
{
    struct error err;
    struct receiver receiver = {.dest = dest};
    bool sent = fetch_send(client, id ? id : "", receiver_take, &receiver, &err) == 0;
    char *text = json_of(sent ? receiver_conclude(&receiver, &err) : NULL, NULL, &err, error);
    receiver_free(&receiver);
    return text;
}

char *berth_why(struct berth *client, const char *id, struct berth_error *error)
{
    struct error err;
    return json_of(client_why(client, id, &err), NULL, &err, error);
}

char *berth_gpus(struct berth *client, struct berth_error *error)
{
    struct error err;
    return json_of(client_gpus(client, &err), "gpus", &err, error);
}

char *berth_disk_use(struct berth *client, struct berth_error *error)
{
    return json_of(disk_use(&client->home, INFINITY), NULL, &(struct error){0}, error);
}
