#include "daemon/jobs/values.h"

#include "base/alloc.h"
#include "base/clock.h"

/* A finished leader stays in memory for this long, as opening a large one is slow. */
#define LEADER_SECONDS 5.0

json_t *batch_stored(const struct batch *batch, int64_t key)
{
    return store_read_values(batch->owner->store, batch->record.id, key);
}

int64_t batch_repeats(struct batch *batch)
{
    const struct trials *trials = batch_detail(batch)->trials;
    return trials ? trials_repeats(trials) : 1;
}

int64_t batch_setting(struct batch *batch, int64_t number)
{
    return (number - 1) / batch_repeats(batch);
}

int64_t batch_first_of_setting(struct batch *batch, int64_t number)
{
    return batch_setting(batch, number) * batch_repeats(batch) + 1;
}

struct batch *batch_leader(const struct batch *batch)
{
    int64_t id = batch->base.request.after_each.batch;
    struct batch *leader = id ? batch_open(batch->owner, id) : NULL;
    if (!leader || leader->removed)
        return NULL;
    batch_keep_until(leader, clock_steady() + LEADER_SECONDS);
    return leader;
}

bool batch_load_values(struct batch *batch, const struct slice *slice)
{
    if (!batch || batch->record.lone)
        return true;
    struct batch *leader = batch_leader(batch);
    return batch_load_detail(batch, slice) && (!leader || batch_load_detail(leader, slice));
}

int64_t followed_number(const struct batch *batch, const struct batch *leader, int64_t number)
{
    return follows_one_trial(batch, leader) ? batch->base.request.after_each.number : number;
}

bool follower_is_ready(const struct batch *batch, int64_t number, char **machine)
{
    json_t *stored = batch_stored(batch, number);
    bool ready = get_bool(stored, "ready");
    if (machine && get(stored, "machine")) {
        free(*machine);
        *machine = xstrdup(get_text(stored, "machine"));
    }
    json_decref(stored);
    return ready;
}

/* Returns {"values", "params"}, where "params" is missing if the job is not yet drawn. */
static json_t *own_values(struct batch *batch, int64_t number)
{
    const struct trials *trials = batch_detail(batch)->trials;
    json_t *values = trials ? trials_values(trials, batch_trial(batch, number)) : json_object();
    json_t *drawn =
        batch->base.request.optimize ? batch_stored(batch, batch_setting(batch, number)) : NULL;
    json_t *own = json_pack("{so}", "values", values);
    json_object_update(values, get(drawn, "values"));
    if (drawn || !batch->base.request.optimize)
        put(own, "params", values_to_params(values));
    json_decref(drawn);
    return own;
}

/* A value such as {berth.dir}/model.pt means the folder of the trial that it was given to. */
static void fill_in_own(json_t *values, struct batch *batch, int64_t number)
{
    struct label id = job_id_format(batch_own_id(batch, number));
    char *folder = batch_folder_in_use(batch, number);
    const char *name;
    json_t *value;
    json_object_foreach (values, name, value)
        if (json_is_string(value))
            put_owned_text(values, name,
                           command_expand(NULL, text_of(value), &(struct trial){id.text, folder}));
    free(folder);
}

json_t *inheritance_from(struct batch *leader, int64_t number)
{
    struct batch *source = leader, *earlier;
    int64_t trial = number;
    json_t *inherited = NULL;
    while (source->kind == BATCH_EACH && !(inherited = batch_stored(source, trial)) &&
           (earlier = batch_leader(source))) {
        trial = followed_number(source, earlier, trial);
        source = earlier;
    }
    if (!inherited) {
        inherited = own_values(source, trial);
        fill_in_own(get(inherited, "values"), source, trial);
    }
    json_t *values = get(inherited, "values");
    put_text(values, AFTER_ID, job_id_format((struct job_id){leader->record.id, number}).text);
    put_owned_text(values, AFTER_FOLDER, batch_folder_in_use(leader, number));
    json_object_del(inherited, "ready");
    json_object_del(inherited, "machine");
    return inherited;
}

json_t *batch_describe_trial(struct batch *batch, int64_t number)
{
    json_t *stored = batch->kind == BATCH_EACH ? batch_stored(batch, number) : NULL;
    if (stored)
        return stored;
    struct batch *leader = batch_leader(batch);
    return leader ? inheritance_from(leader, followed_number(batch, leader, number))
                  : own_values(batch, number);
}

static json_t *find_member(struct batch *batch, int64_t number, const char *key)
{
    json_t *all = batch_describe_trial(batch, number), *member = json_incref(get(all, key));
    json_decref(all);
    return member;
}

json_t *batch_values(struct batch *batch, int64_t number)
{
    return find_member(batch, number, "values");
}

json_t *batch_params(struct batch *batch, int64_t number)
{
    json_t *params = find_member(batch, number, "params");
    return params ? params : json_object();
}

bool batch_is_drawn(struct batch *batch, int64_t number)
{
    if (!batch->base.request.optimize && batch->kind != BATCH_EACH)
        return true;
    json_t *params = find_member(batch, number, "params");
    bool drawn = params != NULL;
    json_decref(params);
    return drawn;
}

void batch_command(struct batch *batch, int64_t number, struct trial trial, struct strings *command)
{
    const struct trials *trials = batch_detail(batch)->trials;
    if (trials)
        trials_command(trials, batch_trial(batch, number), trial, command);
}
