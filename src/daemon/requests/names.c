#include "base/alloc.h"
#include "base/text.h"
#include "daemon/requests/client.h"

static int64_t find(struct store *store, const char *name)
{
    return store_find_name(store, streq(name, "last") ? NULL : name);
}

/* {name} gets the "id" that `last` or a name stands for. Either may end in a job's number. */
int handle_name(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    struct store *store = client->server->jobs->store;
    const char *name = get_text(request, "name"), *dot = strrchr(name, '.');
    struct job_id id = {find(store, name)}, number;
    if (!id.batch && dot && job_id_parse(dot + 1, &number, NULL) == 0 &&
        number.batch <= TRIALS_MAX) {
        char *stem = xstrndup(name, dot - name);
        id = (struct job_id){find(store, stem), number.batch};
        free(stem);
    }
    if (!id.batch && streq(name, "last"))
        return refuse(err, "there is no job yet, so 'last' names none");
    if (!id.batch)
        return refuse(err,
                      "'%.200s' is not a job id, or any job's --name; ids look like 17, 17.3 or "
                      "last, as in 'berth ls'",
                      name);
    put_text(reply, "id", job_id_format(id).text);
    return 0;
}
