#include "daemon/dispatch/speeds.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "store/speeds.h"

#define SAVE_SECONDS 5.0

/*
 * A script changes while its command stays the same, so a lesson is learned anew after this long.
 */
#define MOST_AGE_SECONDS (30 * 24 * 3600.0)

void kept_speeds_open(struct kept_speeds *speeds, struct batch *batch)
{
    const struct jobs *jobs = batch->owner;
    int g = gpuset_next(batch->base.demand.allowed_gpus, 0);
    *speeds = (struct kept_speeds){
        .model = speed_model_create(),
        .jobs = jobs,
        .key = hash_text(batch_history_key(batch), g < 0 ? "" : jobs->machine->gpus[g].name),
        .since = clock_wall(),
    };
    json_t *json = speeds_read(jobs->home->user, speeds->key);
    if (fabs(clock_wall() - get_real(json, "since")) < MOST_AGE_SECONDS) {
        speeds->since = get_real(json, "since");
        speed_model_load(speeds->model, get(json, "records"));
        speed_model_begin_sweep(speeds->model);
    }
    json_decref(json);
}

void kept_speeds_save(struct kept_speeds *speeds)
{
    if (!speeds->unsaved)
        return;
    json_t *json = json_object();
    put_real(json, "since", speeds->since);
    put(json, "records", speed_model_save(speeds->model));
    speeds_write(speeds->jobs->home->user, speeds->key, store_tag(speeds->jobs->store), json);
    json_decref(json);
    speeds->saved_at = clock_steady();
    speeds->unsaved = false;
}

void kept_speeds_observe(struct kept_speeds *speeds, const struct speed_record *record)
{
    int width = speed_model_fit(speeds->model)->own.width;
    speed_model_observe(speeds->model, record);
    speeds->unsaved = true;
    if (speed_model_fit(speeds->model)->own.width != width ||
        clock_steady() >= speeds->saved_at + SAVE_SECONDS)
        kept_speeds_save(speeds);
}

void kept_speeds_close(struct kept_speeds *speeds)
{
    kept_speeds_save(speeds);
    speed_model_destroy(speeds->model);
}
