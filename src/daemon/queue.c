#include "daemon/queue.h"

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/keepers.h"
#include "daemon/learning.h"

#define HASH_FIELD(key, field) hash_bytes(key, &(field), sizeof(field))

uint64_t lane_key(struct daemon *daemon, struct batch *batch)
{
    const struct demand *demand = &batch->demand;
    uint64_t key = hash_text(HASH_SEED, batch->parent ? batch->parent : "");
    uint64_t numbers[] = {
        batch->request.priority,
        demand->kind,
        demand->gpus,
        demand->bytes,
        demand->cores,
        demand->host_mem,
        demand->cpu_quota,
        demand->host_mem_limit,
        demand->gpus ? demand->allowed_gpus : 0,
        demand->gpus && demand->mps_client,
        demand->kind == LEASE_AUTO ? batch_detail(daemon, batch)->history_key : 0,
    };
    key = HASH_FIELD(key, numbers);
    key = HASH_FIELD(key, demand->fraction);
    return HASH_FIELD(key, demand->allowed_cpus);
}

static int64_t id_at(struct link *link)
{
    return list_item(link, struct batch, lane_link)->record.id;
}

static void join_lane(struct daemon *daemon, struct batch *batch)
{
    uint64_t key = lane_key(daemon, batch);
    struct lane *lane = map_get(&daemon->lanes_by_key, key);
    if (!lane) {
        lane = xcalloc(1, sizeof *lane);
        lane->key = key;
        map_put(&daemon->lanes_by_key, key, lane);
        list_append(&daemon->lanes, &lane->link);
    }
    struct link *after = lane->batches.last;
    if (after && batch->record.id < id_at(lane->batches.first))
        after = NULL;
    while (after && id_at(after) > batch->record.id)
        after = after->previous;
    list_insert(&lane->batches, after, &batch->lane_link);
    batch->lane = lane;
    if (batch->demand.kind == LEASE_AUTO)
        learning_join(daemon, batch);
}

static void leave_lane(struct daemon *daemon, struct batch *batch)
{
    struct lane *lane = batch->lane;
    list_remove(&lane->batches, &batch->lane_link);
    batch->lane = NULL;
    if (lane->batches.count > 0)
        return;
    map_remove(&daemon->lanes_by_key, lane->key);
    list_remove(&daemon->lanes, &lane->link);
    free(lane);
}

static int width_of(const struct batch *batch)
{
    return batch->demand.kind == LEASE_AUTO ? AUTO_LOOKAHEAD : 1;
}

void queue_update(struct daemon *daemon, struct batch *batch)
{
    int limit = batch->request.max_parallel;
    bool ready = batch->counts[JOB_QUEUED] > 0 && batch->record.ready &&
                 !(batch->keeper && batch->keeper->suspended) &&
                 (!limit || batch->counts[JOB_RUNNING] < limit);
    if (ready)
        jobs_bring_fresh(daemon, batch, width_of(batch));
    if (ready == (batch->lane != NULL))
        return;
    (ready ? join_lane : leave_lane)(daemon, batch);
    daemon->reschedule = true;
}

struct batch *lane_head(const struct lane *lane)
{
    return list_item(lane->batches.first, struct batch, lane_link);
}

size_t lane_front(const struct lane *lane, struct job *front[AUTO_LOOKAHEAD])
{
    size_t count = 0, width = width_of(lane_head(lane));
    list_each (batch, &lane->batches, struct batch, lane_link)
        list_each (job, &batch->queued, struct job, queued_link) {
            front[count++] = job;
            if (count == width)
                return count;
        }
    return count;
}
