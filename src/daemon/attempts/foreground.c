#include "daemon/attempts/foreground.h"

void foreground_add(struct attempts *attempts, struct keeper_link *keeper)
{
    map_put(&attempts->foreground_keepers, keeper->tag, keeper);
}

void foreground_connect(struct attempts *attempts, const struct batch *batch,
                        const struct keeper_identity *identity)
{
    struct keeper_link *keeper = keeper_contact(attempts->keepers, identity, true);
    bool reached = keeper_wait(keeper, job_id_key((struct job_id){batch->record.id}));
    foreground_add(attempts, keeper);
    if (!reached)
        attempts_drop_keeper(attempts, keeper);
}

struct keeper_link *foreground_keeper(const struct attempts *attempts, struct job_id id)
{
    return map_get(&attempts->foreground_keepers, job_id_key(id));
}

struct batch *foreground_batch(const struct attempts *attempts, const struct keeper_link *keeper)
{
    struct job_id id = job_id_of_key(keeper->tag);
    return foreground_keeper(attempts, id) == keeper ? batch_open(attempts->jobs, id.batch) : NULL;
}

void foreground_release(struct attempts *attempts, struct job_id id, const char *text)
{
    struct keeper_link *keeper = foreground_keeper(attempts, id);
    if (!keeper)
        return;
    map_remove(&attempts->foreground_keepers, keeper->tag);
    keeper_release(keeper, text);
}

void attempts_drop_keeper(struct attempts *attempts, struct keeper_link *keeper)
{
    struct batch *batch = foreground_batch(attempts, keeper);
    if (batch) {
        map_remove(&attempts->foreground_keepers, keeper->tag);
        batch_apply(batch, ON_CANCEL);
    }
    keeper_destroy(keeper);
}
