#include "daemon/jobs/queue.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/sorted.h"
#include "base/text.h"
#include "daemon/jobs/search.h"

enum { MOST_BATCHES_COUNTED = 64 };

#define HASH_FIELD(key, field) hash_bytes(key, &(field), sizeof(field))

struct lane {
    uint64_t key;
    struct list groups; /* In the order of their first jobs in the queue. */
    struct link *finger;
};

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
        demand->kind == LEASE_AUTO ? batch_history_key(batch) : 0,
    };
    key = HASH_FIELD(key, numbers);
    key = HASH_FIELD(key, demand->fraction);
    return HASH_FIELD(key, demand->allowed_cpus);
}

static uint64_t lane_key(const struct revision *revision)
{
    const struct demand *demand = &revision->demand;
    const char *parent = revision->batch->parent;
    uint64_t numbers[] = {
        demand->kind,
        demand->gpus,
        demand->cores,
        demand->host_mem > 0,
        demand->gpus ? demand->allowed_gpus : 0,
    };
    uint64_t key = HASH_FIELD(hash_text(HASH_SEED, parent ? parent : ""), numbers);
    return HASH_FIELD(key, demand->allowed_cpus);
}

struct revision *group_head(const struct demand_group *group)
{
    return list_item(group->revisions.first, struct revision, group_link);
}

static struct demand_group *group_at(struct link *lane_link)
{
    return list_item(lane_link, struct demand_group, lane_link);
}

const struct demand_group *lane_head(const struct demand_group *group)
{
    return group_at(group->lane->groups.first);
}

static bool revision_precedes(struct link *a, struct link *b)
{
    return list_item(a, struct revision, group_link)->batch->record.id <
           list_item(b, struct revision, group_link)->batch->record.id;
}

bool queue_precedes(const struct revision *a, const struct revision *b)
{
    return a->request.priority != b->request.priority ? a->request.priority > b->request.priority
                                                      : revision_key(a) < revision_key(b);
}

static bool group_precedes(struct link *a, struct link *b)
{
    return queue_precedes(group_head(group_at(a)), group_head(group_at(b)));
}

static struct list *list_of(struct jobs *jobs, const struct demand_group *group)
{
    return !group->lane     ? &jobs->cluster_groups
           : group->distant ? &jobs->distant_groups
                            : &jobs->groups;
}

static void set_distant(struct jobs *jobs, struct demand_group *group, bool distant)
{
    if (distant == group->distant)
        return;
    list_remove(list_of(jobs, group), &group->link);
    group->distant = distant;
    list_append(list_of(jobs, group), &group->link);
}

/* Call it when the group's first revision has changed. A group with none leaves its lane. */
static void move_in_lane(struct jobs *jobs, struct demand_group *group, bool is_new)
{
    struct lane *lane = group->lane;
    if (!lane)
        return;
    if (!is_new)
        sorted_remove(&lane->groups, &lane->finger, &group->lane_link);
    if (group->revisions.first)
        sorted_insert(&lane->groups, &lane->finger, &group->lane_link, group_precedes);

    /* Apart from this group, only the one on either side of the boundary can have crossed it. */
    bool near = false;
    struct link *link = lane->groups.first;
    for (int position = 0; link && position <= LANE_LOOKAHEAD; position++, link = link->next) {
        near |= group_at(link) == group && position < LANE_LOOKAHEAD;
        set_distant(jobs, group_at(link), position == LANE_LOOKAHEAD);
    }
    set_distant(jobs, group, !near);
}

static struct lane *lane_open(const struct revision *revision)
{
    struct map *lanes = &revision->batch->owner->lanes_by_key;
    uint64_t key = lane_key(revision);
    struct lane *lane = map_get(lanes, key);
    if (!lane) {
        map_put(lanes, key, lane = xcalloc(1, sizeof *lane));
        lane->key = key;
    }
    return lane;
}

static void join_group(struct revision *revision)
{
    struct jobs *jobs = revision->batch->owner;
    uint64_t key = group_key(revision);
    struct demand_group *group = map_get(&jobs->groups_by_key, key);
    if (!group) {
        map_put(&jobs->groups_by_key, key, group = xcalloc(1, sizeof *group));
        group->key = key;
        group->lane = revision->batch->cluster ? NULL : lane_open(revision);
        list_append(list_of(jobs, group), &group->link);
    }
    sorted_insert(&group->revisions, &group->finger, &revision->group_link, revision_precedes);
    revision->group = group;
    if (group_head(group) == revision)
        move_in_lane(jobs, group, group->revisions.count == 1);
}

static void group_destroy(struct jobs *jobs, struct demand_group *group)
{
    map_remove(&jobs->groups_by_key, group->key);
    list_remove(list_of(jobs, group), &group->link);
    if (group->lane && !group->lane->groups.first) {
        map_remove(&jobs->lanes_by_key, group->lane->key);
        free(group->lane);
    }
    free(group);
}

void queue_leave(struct revision *revision)
{
    struct demand_group *group = revision->group;
    if (!group)
        return;
    bool was_head = group_head(group) == revision;
    sorted_remove(&group->revisions, &group->finger, &revision->group_link);
    revision->group = NULL;
    if (was_head)
        move_in_lane(revision->batch->owner, group, false);
    if (!group->revisions.first)
        group_destroy(revision->batch->owner, group);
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

bool batch_is_busy(const struct batch *batch)
{
    return batch->locked_by || batch->halting || search_is_opening(batch);
}

static void update_revision(struct revision *revision)
{
    struct batch *batch = revision->batch;
    int limit = batch->base.request.max_parallel;
    bool early = revision_is_early(revision);
    bool ready = revision_queued(revision) > 0 && batch->record.ready && !batch->suspended &&
                 !batch_is_busy(batch) && !early && (!limit || batch->counts[JOB_RUNNING] < limit);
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

int64_t group_queued(const struct demand_group *group)
{
    int64_t count = 0;
    if (group->revisions.count <= MOST_BATCHES_COUNTED)
        group_each (revision, group) {
            struct batch *batch = revision->batch;
            int limit = batch->base.request.max_parallel;
            int64_t queued = revision_queued(revision);
            count += limit ? MIN(queued, limit - batch->counts[JOB_RUNNING]) : queued;
            count += batch->for_head ? batch_spec(batch)->head.backlog : 0;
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
