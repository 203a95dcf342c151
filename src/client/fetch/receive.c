/* The receiving end of a fetch. client/fetch/fetch.h has the contracts. */
#include "base/alloc.h"
#include "base/text.h"
#include "client/fetch/destination.h"
#include "client/fetch/fetch.h"

static int begin(struct receiver *receiver, const json_t *event, struct error *err)
{
    struct job_id id;
    if (job_id_parse(get_text(event, "id"), &id, err) < 0)
        return -1;
    if (receiver->dest && !*receiver->dest)
        return refuse(err, "the folder's name is empty; give one, or leave it out for berth-%s",
                      job_id_format(id).text);
    receiver->is_batch = get_bool(event, "batch");
    receiver->folder =
        receiver->dest ? xstrdup(receiver->dest) : xasprintf("berth-%s", job_id_format(id).text);
    return 0;
}

/* The id comes from another machine, so it is parsed before it becomes part of a path. */
static int open_folder(struct receiver *receiver, const json_t *event, struct error *err)
{
    struct job_id id;
    if (job_id_parse(get_text(event, "id"), &id, err) < 0)
        return -1;
    char *path = receiver->is_batch ? xasprintf("%s/%s", receiver->folder, job_id_format(id).text)
                                    : xstrdup(receiver->folder);
    receiver->current = destination_open(path, event, err);
    free(path);
    return receiver->current ? 0 : -1;
}

static int close_folder(struct receiver *receiver, const json_t *event, struct error *err)
{
    int result = 0;
    if (get(event, "problem"))
        strings_add(&receiver->problems, get_text(event, "problem"));
    else if ((result = destination_commit(receiver->current, &receiver->notices, err)) == 0)
        strings_add(&receiver->fetched, get_text(event, "id"));
    destination_close(receiver->current);
    receiver->current = NULL;
    return result;
}

int receiver_take(const json_t *event, const char *bytes, void *data, struct error *err)
{
    struct receiver *receiver = data;
    bool between_folders = receiver->folder && !receiver->current;
    if (event_is(event, "begin") && !receiver->folder)
        return begin(receiver, event, err);
    if (event_is(event, "open") && between_folders)
        return open_folder(receiver, event, err);
    if (event_is(event, "data") && receiver->current)
        return destination_write(receiver->current, bytes, get_int(event, "size"), err);
    if (event_is(event, "close") && receiver->current)
        return close_folder(receiver, event, err);
    if (event_is(event, "notice"))
        strings_add(&receiver->notices, get_text(event, "text"));
    else if (event_is(event, "end") && between_folders)
        receiver->ended = true;
    else
        return fail(err, "the other berth is not understood; install the same release on both");
    return 0;
}

json_t *receiver_conclude(const struct receiver *receiver, struct error *err)
{
    size_t missing = receiver->problems.count, fetched = receiver->fetched.count;
    if (!receiver->ended) {
        fail(err, "the transfer broke off; try again");
    } else if (missing && receiver->is_batch) {
        fail(err, "fetched %zu of %zu folder%s into %s; %s", fetched, fetched + missing,
             plural(fetched + missing), receiver->folder, receiver->problems.items[0]);
    } else if (missing) {
        fail(err, "%s", receiver->problems.items[0]);
    } else {
        json_t *answer = json_object();
        put_text(answer, "folder", receiver->folder);
        put(answer, "jobs", json_from_strings(receiver->fetched.items));
        put(answer, "notices", json_from_strings(receiver->notices.items));
        return answer;
    }
    return NULL;
}

void receiver_free(struct receiver *receiver)
{
    destination_close(receiver->current);
    free(receiver->folder);
    strings_free(&receiver->fetched);
    strings_free(&receiver->problems);
    strings_free(&receiver->notices);
}
