#include "daemon/jobs/queue.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

enum { MOST_BATCHES_COUNTED = 64 };

#define HASH_FIELD(key, field) hash_bytes(key, &(field), sizeof(field))

uint64_t group_key(const struct revision *revision)
{
    struct batch *batch = revision->batch;
    const struct request *request = &revision->request;
    const struct demand *demand = &revision->demand;
    /* Such jobs have their own place in the queue, which is not that of their batch. */
    bool apart = batch->kind == BATCH_EACH || revision->number > 0;
    uint64_t key = hash_text(HASH_SEED, batch->parent ? batch->parent : "");
    uint64_t numbers[] = {
        request->priority,
        batch->cluster,
        apart ? batch->record.id + ((uint64_t)revision->number << 40) : 0,
        batch->cluster && request->devices ? hash_text(HASH_SEED, request->devices) : 0,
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
    return list_item(link, struct revision, group_link)->batch->record.id;
}

static struct list *groups_of(const struct batch *batch)
{
    return batch->cluster ? &batch->owner->cluster_groups : &batch->owner->groups;
}

static void join_group(struct revision *revision)
{
    struct batch *batch = revision->batch;
    uint64_t key = group_key(revision);
    struct demand_group *group = map_get(&batch->owner->groups_by_key, key);
    if (!group) {
        group = xcalloc(1, sizeof *group);
        group->key = key;
        map_put(&batch->owner->groups_by_key, key, group);
        list_append(groups_of(batch), &group->link);
    }
    struct link *after = group->revisions.last;
    if (after && batch->record.id < id_at(group->revisions.first))
        after = NULL;
    while (after && id_at(after) > batch->record.id)
        after = after->previous;
    list_insert(&group->revisions, after, &revision->group_link);
    revision->group = group;
}

void queue_leave(struct revision *revision)
{
    struct demand_group *group = revision->group;
    if (!group)
        return;
    list_remove(&group->revisions, &revision->group_link);
    revision->group = NULL;
    if (group->revisions.count > 0)
        return;
    map_remove(&revision->batch->owner->groups_by_key, group->key);
    list_remove(groups_of(revision->batch), &group->link);
    free(group);
}

static int width_of(const struct revision *revision)
{
    return revision->demand.kind == LEASE_AUTO ? AUTO_LOOKAHEAD : 1;
}

int64_t revision_queued(const struct revision *revision)
{
    const struct batch *batch = revision->batch;
    bool has_rest = batch->record.rest == JOB_QUEUED && batch->kind != BATCH_EACH &&
                    batch->record.rest_revision == revision->number;
    return revision->queued.count + (has_rest ? batch->rowless - batch->rowless_resident : 0);
}

bool revision_is_early(const struct revision *revision)
{
    return revision->request.start_at > 0 && clock_wall() < revision->request.start_at;
}

static void on_alarm(struct ev_loop *ev, ev_periodic *alarm, int events)
{
    (void)ev, (void)events;
    batch_mark_changed(alarm->data);
}

static void set_alarm(struct revision *revision)
{
    struct jobs *jobs = revision->batch->owner;
    struct alarm *alarm = revision->alarm = xcalloc(1, sizeof *alarm);
    alarm->revision = revision;
    list_append(&jobs->alarms, &alarm->link);
    ev_periodic_init(&alarm->watcher, on_alarm, revision->request.start_at, 0, NULL);
    alarm->watcher.data = revision->batch;
    ev_periodic_start(jobs->loop->ev, &alarm->watcher);
}

static void update_revision(struct revision *revision)
{
    struct batch *batch = revision->batch;
    int limit = batch->base.request.max_parallel;
    bool early = revision_is_early(revision);
    bool ready = revision_queued(revision) > 0 && batch->record.ready && !batch->suspended &&
                 !early && (!limit || batch->counts[JOB_RUNNING] < limit);
    revision_drop_alarm(revision);
    if (early && revision_queued(revision) > 0)
        set_alarm(revision);
    /* An auto job needs its values to be seen, and a search should choose those late. */
    if (ready && revision->number == batch->record.rest_revision)
        batch_load_queued(batch, batch->base.request.optimize ? 1 : width_of(revision));
    if (ready == (revision->group != NULL))
        return;
    (ready ? join_group : queue_leave)(revision);
    loop_set_reschedule(batch->owner->loop, true);
}

void queue_update(struct batch *batch)
{
    revisions_each (revision, batch)
        update_revision(revision);
}

struct revision *group_head(const struct demand_group *group)
{
    return list_item(group->revisions.first, struct revision, group_link);
}

int64_t group_queued(const struct demand_group *group)
{
    int64_t count = 0;
    if (group->revisions.count <= MOST_BATCHES_COUNTED)
        group_each (revision, group) {
            struct batch *batch = revision->batch;
            int limit = batch->base.request.max_parallel;
            int64_t queued = revision_queued(revision);
            count += limit ? MIN(queued, limit - batch->counts[JOB_RUNNING]) : queued;
            count += batch->for_head ? batch_detail(batch)->spec.head.backlog : 0;
        }
    return count;
}

size_t group_front(const struct demand_group *group, struct job *front[AUTO_LOOKAHEAD])
{
    size_t count = 0, width = width_of(group_head(group));
    group_each (revision, group)
        list_each (job, &revision->queued, struct job, queued_link) {
            front[count++] = job;
            if (count == width)
                return count;
        }
    return count;
}
