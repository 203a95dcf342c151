#include "daemon/jobs/dependents.h"

#include "base/alloc.h"

static void push(struct batch *batch, size_t index)
{
    struct prerequisites *known = batch->prerequisites;
    batch->owner->undecided += known->unread_count == 0;
    APPEND(known->unread, known->unread_count) = index;
}

void prerequisites_pop(struct batch *batch)
{
    batch->owner->undecided -= --batch->prerequisites->unread_count == 0;
}

void prerequisites_open(struct batch *batch)
{
    size_t count = batch->base.request.after_count;
    prerequisites_close(batch);
    batch->prerequisites = xcalloc(1, sizeof *batch->prerequisites + count * sizeof(bool));
    batch->prerequisites->revivals = batch->owner->revivals;
    while (count > 0)
        push(batch, --count);
}

void prerequisites_close(struct batch *batch)
{
    if (!batch->prerequisites)
        return;
    batch->owner->undecided -= batch->prerequisites->unread_count > 0;
    free(batch->prerequisites->unread);
    free(batch->prerequisites);
    batch->prerequisites = NULL;
}

void dependents_add(struct batch *batch, const struct batch *dependent, size_t index)
{
    struct dependents *dependents = &batch->dependents;
    int64_t number = dependent->base.request.after[index].id.number;
    size_t previous = (uintptr_t)map_get(&dependents->latest, number);
    APPEND(dependents->all, dependents->count) =
        (struct dependent){dependent->record.id, index, previous};
    map_put(&dependents->latest, number, (void *)(uintptr_t)dependents->count);
}

static void wake(struct jobs *jobs, struct dependent *dependent)
{
    struct batch *batch = map_get(&jobs->batches, dependent->batch);
    dependent->batch = 0;
    if (!batch || !batch->prerequisites)
        return;
    push(batch, dependent->index);
    batch_defer(batch);
}

void dependents_wake(struct batch *batch, int64_t number)
{
    struct dependents *dependents = &batch->dependents;
    if (number) {
        for (size_t at = (uintptr_t)map_get(&dependents->latest, number); at > 0;
             at = dependents->all[at - 1].previous)
            wake(batch->owner, &dependents->all[at - 1]);
        map_remove(&dependents->latest, number);
        return;
    }
    for (size_t i = 0; i < dependents->count; i++)
        wake(batch->owner, &dependents->all[i]);
    free(dependents->all);
    map_free(&dependents->latest);
    *dependents = (struct dependents){0};
}
