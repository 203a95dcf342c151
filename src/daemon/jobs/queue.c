#include "daemon/jobs/queue.h"

#include "base/alloc.h"
#include "base/text.h"

enum { MOST_BATCHES_COUNTED = 64 };

#define HASH_FIELD(key, field) hash_bytes(key, &(field), sizeof(field))

uint64_t group_key(struct batch *batch)
{
    const struct demand *demand = &batch->demand;
    uint64_t key = hash_text(HASH_SEED, batch->parent ? batch->parent : "");
    uint64_t numbers[] = {
        batch->request.priority,
        batch->cluster,
        batch->kind == BATCH_EACH ? batch->record.id : 0, /* It has its own place in the queue. */
        batch->cluster && batch->request.devices ? hash_text(HASH_SEED, batch->request.devices) : 0,
        demand->kind,
        demand->gpus,
        demand->bytes,
        demand->cores,
        demand->host_mem,
        demand->cpu_quota,
        demand->host_mem_limit,
        demand->gpus ? demand->allowed_gpus : 0,
        demand->gpus && demand->mps_client,
        demand->kind == LEASE_AUTO ? batch_detail(batch)->history_key : 0,
    };
    key = HASH_FIELD(key, numbers);
    key = HASH_FIELD(key, demand->fraction);
    return HASH_FIELD(key, demand->allowed_cpus);
}

static int64_t id_at(struct link *link)
{
    return list_item(link, struct batch, group_link)->record.id;
}

static struct list *groups_of(const struct batch *batch)
{
    return batch->cluster ? &batch->owner->cluster_groups : &batch->owner->groups;
}

static void join_group(struct batch *batch)
{
    uint64_t key = group_key(batch);
    struct demand_group *group = map_get(&batch->owner->groups_by_key, key);
    if (!group) {
        group = xcalloc(1, sizeof *group);
        group->key = key;
        map_put(&batch->owner->groups_by_key, key, group);
        list_append(groups_of(batch), &group->link);
    }
    struct link *after = group->batches.last;
    if (after && batch->record.id < id_at(group->batches.first))
        after = NULL;
    while (after && id_at(after) > batch->record.id)
        after = after->previous;
    list_insert(&group->batches, after, &batch->group_link);
    batch->group = group;
}

static void leave_group(struct batch *batch)
{
    struct demand_group *group = batch->group;
    list_remove(&group->batches, &batch->group_link);
    batch->group = NULL;
    if (group->batches.count > 0)
        return;
    map_remove(&batch->owner->groups_by_key, group->key);
    list_remove(groups_of(batch), &group->link);
    free(group);
}

static int width_of(const struct batch *batch)
{
    return batch->demand.kind == LEASE_AUTO ? AUTO_LOOKAHEAD : 1;
}

/* Leaves out the jobs that still wait for the trials that they follow. */
static int64_t count_queued(const struct batch *batch)
{
    return batch->kind == BATCH_EACH ? (int64_t)batch->queued.count : batch->counts[JOB_QUEUED];
}

void queue_update(struct batch *batch)
{
    int limit = batch->request.max_parallel;
    bool ready = count_queued(batch) > 0 && batch->record.ready && !batch->suspended &&
                 (!limit || batch->counts[JOB_RUNNING] < limit);
    /* An auto job needs its values to be seen, and a search should choose those late. */
    if (ready)
        batch_load_queued(batch, batch->request.optimize ? 1 : width_of(batch));
    if (ready == (batch->group != NULL))
        return;
    (ready ? join_group : leave_group)(batch);
    loop_set_reschedule(batch->owner->loop, true);
}

struct batch *group_head(const struct demand_group *group)
{
    return list_item(group->batches.first, struct batch, group_link);
}

int64_t group_queued(const struct demand_group *group)
{
    int64_t count = 0;
    if (group->batches.count <= MOST_BATCHES_COUNTED)
        list_each (batch, &group->batches, struct batch, group_link) {
            int limit = batch->request.max_parallel;
            int64_t queued = count_queued(batch);
            count += limit ? MIN(queued, limit - batch->counts[JOB_RUNNING]) : queued;
            count += batch->for_head ? batch_detail(batch)->spec.head.backlog : 0;
        }
    return count;
}

size_t group_front(const struct demand_group *group, struct job *front[AUTO_LOOKAHEAD])
{
    size_t count = 0, width = width_of(group_head(group));
    list_each (batch, &group->batches, struct batch, group_link)
        list_each (job, &batch->queued, struct job, queued_link) {
            front[count++] = job;
            if (count == width)
                return count;
        }
    return count;
}
