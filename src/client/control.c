/* The requests that change jobs or the queue. */
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "client/cluster.h"
#include "client/ids.h"
#include "client/snapshot_holders.h"

json_t *control_request(const char *action, char *const *ids)
{
    json_t *request = message_create("control");
    put_text(request, "action", action);
    put(request, "ids", json_from_strings(ids));
    /* If either were repeated, a job could run once more than was asked. */
    put_bool(request, "once", streq(action, "retry") || streq(action, "requeue"));
    return request;
}

json_t *control_send(struct berth *client, json_t *request, struct error *err)
{
    put_bool(request, "can_repack", true);
    json_t *answer = client_call_about(client, json_incref(request), err), *code;
    if (get(answer, "repack")) {
        int result = 0;
        size_t i;
        json_array_foreach (get(answer, "repack"), i, code)
            result = result < 0 ? -1 : cluster_repack_code(&client->home, code, err);
        json_decref(answer);
        put_bool(request, "can_repack", false);
        answer = result < 0 ? NULL : client_call(client, json_incref(request), err);
    }
    json_decref(request);
    return answer;
}

json_t *client_control(struct berth *client, const char *action, char *const *ids,
                       struct error *err)
{
    return control_send(client, control_request(action, ids), err);
}

/* The client deletes the files, because deleting a large batch's would stall the daemon. */
int client_remove(struct berth *client, char *const *ids, bool with_folders, struct error *err)
{
    json_t *answer = client_control(client, "rm", ids, err);
    int result = answer ? 0 : -1;
    for (size_t i = 0; result == 0 && i < json_array_size(get(answer, "files")); i++) {
        const json_t *files = json_array_get(get(answer, "files"), i);
        result = holders_release(get_text(files, "logs"), with_folders, err);
        if (result == 0)
            result = remove_tree(get_text(files, "logs"), err);
        if (result == 0 && get(files, "archive"))
            result = remove_tree(get_text(files, "archive"), err);
        if (result == 0 && with_folders && get(files, "folder"))
            result = remove_tree(get_text(files, "folder"), err);
    }
    json_decref(answer);
    return result;
}

struct old_jobs {
    double ended_before;
    struct strings ids;
};

static int collect_old(json_t *view, void *data, struct error *err)
{
    (void)err;
    struct old_jobs *old = data;
    double ended = get_real(view, get(view, "ended") ? "ended" : "submitted");
    if (view_is_in(view, JOB_STATES_FINAL) && ended < old->ended_before)
        strings_add(&old->ids, get_text(view, "id"));
    return 0;
}

int client_remove_older_than(struct berth *client, const char *age, bool with_folders,
                             struct error *err)
{
    double seconds;
    if (parse_duration("--older-than", age, &seconds, err) < 0)
        return -1;
    struct old_jobs old = {clock_wall() - seconds};
    int result = client_each_submission(client, 0, collect_old, &old, err);
    if (result == 0)
        result = client_remove(client, old.ids.items, with_folders, err);
    int count = old.ids.count;
    strings_free(&old.ids);
    return result < 0 ? -1 : count;
}

int client_set_paused(struct berth *client, bool paused, const char *devices, struct error *err)
{
    json_t *request = message_create("pause");
    put_bool(request, "on", paused);
    put_text(request, "gpus", devices);
    json_t *answer = client_call(client, request, err);
    int result = answer ? get_bool(answer, "paused") : -1;
    json_decref(answer);
    return result;
}
