/* The public face of libberth: see include/berth.h. */
#include <math.h>

#include "base/text.h"
#include "berth.h"
#include "client/results.h"
#include "client/submission.h"

/* Returns -1, for the caller to pass on. */
static int publish(const struct error *err, struct berth_error *error)
{
    if (error) {
        error->refused = err->refused;
        copy_text(error->message, sizeof error->message, err->text);
    }
    return -1;
}

/* Both take over the answer, which is NULL after a failure. */
static int status_of(json_t *answer, const struct error *err, struct berth_error *error)
{
    int result = answer ? 0 : publish(err, error);
    json_decref(answer);
    return result;
}

static char *report_of(json_t *answer, const char *member, const struct error *err,
                       struct berth_error *error)
{
    char *text = answer ? json_to_text(member ? get(answer, member) : answer) : NULL;
    status_of(answer, err, error);
    return text;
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
        publish(&err, error);
    return client;
}

void berth_close(struct berth *client)
{
    client_destroy(client);
}

static int submit(struct berth *client, const char *const *options, const char *const *params,
                  const char *const *command, struct berth_id *id, struct berth_error *error)
{
    struct error err;
    json_t *list = json_from_strings((char *const *)options);
    struct submission submission = {list, (char *const *)command, (char *const *)params};
    json_t *answer = client_submit(client, &submission, &err);
    if (id)
        copy_text(id->text, sizeof id->text, get_text(answer, "id"));
    json_decref(list);
    return status_of(answer, &err, error);
}

int berth_submit(struct berth *client, const char *const *options, const char *const *command,
                 struct berth_id *id, struct berth_error *error)
{
    return submit(client, options, NULL, command, id, error);
}

int berth_sweep(struct berth *client, const char *const *options, const char *const *params,
                const char *const *command, struct berth_id *id, struct berth_error *error)
{
    return submit(client, options, params ? params : (const char *const[]){NULL}, command, id,
                  error);
}

int berth_wait(struct berth *client, const char *id, double timeout_seconds,
               struct berth_error *error)
{
    struct error err;
    json_t *answer =
        client_wait(client, id, false, timeout_seconds < 0 ? INFINITY : timeout_seconds, &err);
    int outcome = !get_bool(answer, "finished")             ? BERTH_UNFINISHED
                  : counts_are_clean(get(answer, "counts")) ? BERTH_SUCCEEDED
                                                            : BERTH_FAILED;
    return status_of(answer, &err, error) < 0 ? -1 : outcome;
}

static int control(struct berth *client, const char *action, const char *id, bool only_failed,
                   struct berth_error *error)
{
    struct error err;
    char *const ids[] = {(char *)id, NULL};
    return status_of(client_control(client, action, ids, only_failed, &err), &err, error);
}

int berth_cancel(struct berth *client, const char *id, struct berth_error *error)
{
    return control(client, "cancel", id, false, error);
}

int berth_hold(struct berth *client, const char *id, struct berth_error *error)
{
    return control(client, "hold", id, false, error);
}

int berth_release(struct berth *client, const char *id, struct berth_error *error)
{
    return control(client, "release", id, false, error);
}

int berth_retry(struct berth *client, const char *id, int only_failed, struct berth_error *error)
{
    return control(client, "retry", id, only_failed, error);
}

static int add_view(json_t *view, void *out, struct error *err)
{
    (void)err;
    buffer_add_char(out, ((struct buffer *)out)->length ? ',' : '[');
    json_write(out, view);
    return 0;
}

char *berth_jobs(struct berth *client, const char *id, struct berth_error *error)
{
    struct error err;
    struct buffer out = {0};
    if ((id ? client_each_job(client, id, add_view, &out, &err)
            : client_every_job(client, 0, add_view, &out, &err)) < 0) {
        publish(&err, error);
        buffer_free(&out);
        return NULL;
    }
    buffer_add_text(&out, out.length ? "]" : "[]");
    return buffer_take(&out);
}

char *berth_results(struct berth *client, const char *id, const char *metric, int ranking,
                    struct berth_error *error)
{
    struct error err;
    struct results results;
    struct ranking order = {metric, ranking & BERTH_RANK_HIGHEST, ranking & BERTH_RANK_LAST};
    bool loaded = results_load(&results, client, id, order, &err) == 0;
    char *report = report_of(loaded ? json_incref(results.jobs) : NULL, NULL, &err, error);
    results_free(&results);
    return report;
}

char *berth_why(struct berth *client, const char *id, struct berth_error *error)
{
    struct error err;
    return report_of(client_why(client, id, &err), NULL, &err, error);
}

char *berth_gpus(struct berth *client, struct berth_error *error)
{
    struct error err;
    return report_of(client_gpus(client, &err), "gpus", &err, error);
}
