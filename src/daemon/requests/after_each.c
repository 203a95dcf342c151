#include "daemon/requests/after_each.h"

#include "base/alloc.h"
#include "daemon/jobs/values.h"
#include "daemon/requests/client.h"

/* A dry run of --after-each lists no more jobs than this, as the daemon has to make each. */
enum { MOST_PLANNED = 1000 };

static json_t *plan_follower(const struct trials *trials, const json_t *inherited)
{
    struct strings words = {0};
    trials_command(trials, 0, (struct trial){"{berth.id}", "{berth.dir}", get(inherited, "values")},
                   &words);
    json_t *job = json_object(), *params = get(inherited, "params");
    put(job, "command", params ? json_from_strings(words.items) : trials_template(trials));
    put(job, "params", params ? json_incref(params) : json_object());
    strings_free(&words);
    return job;
}

static void describe_followers(const struct batch *batch, struct batch *leader,
                               const struct trials *trials, int64_t count, json_t *reply)
{
    json_t *first = inheritance_from(leader, followed_number(batch, leader, 1)), *value;
    const char *name;
    put(reply, "placeholders", json_array());
    json_object_foreach (get(first, "values"), name, value)
        json_array_append_new(get(reply, "placeholders"), json_text(name));
    json_decref(first);
    put(reply, "planned", count ? json_array() : NULL);
    for (int64_t number = 1; number <= MIN(count, MOST_PLANNED); number++) {
        json_t *inherited = inheritance_from(leader, followed_number(batch, leader, number));
        json_array_append_new(get(reply, "planned"), plan_follower(trials, inherited));
        json_decref(inherited);
    }
    if (count > MOST_PLANNED)
        reply_notice(reply, xasprintf("only the first %d jobs are listed", MOST_PLANNED));
}

int check_after_each(const struct batch *batch, const struct trials *trials, bool dry_run,
                     int64_t *size, json_t *reply, struct error *err)
{
    struct job_id id = batch->base.request.after_each;
    if ((batch->kind == BATCH_EACH) != (id.batch != 0) || (id.batch && *size != 1))
        return fail(err, "'kind' does not suit the option after-each");
    if (!id.batch)
        return 0;
    struct batch *leader = batch_find(batch->owner, job_id_format(id).text, &id, err);
    if (!leader)
        return refuse(err, "--after-each: %s", err->text);
    *size = id.number ? 1 : leader->record.size;
    describe_followers(batch, leader, trials, dry_run ? *size : 0, reply);
    if (leader->cluster != batch->cluster)
        reply_notice(reply,
                     xasprintf("warning: %s and these jobs run on different machines, so they see "
                               "its files only in a shared folder; give both the same --dask",
                               job_id_format(id).text));
    return 0;
}
