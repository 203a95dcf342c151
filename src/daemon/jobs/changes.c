#include "daemon/jobs/changes.h"

#include "base/alloc.h"

/* That is several seconds of the busiest queue. A client that falls further behind starts again. */
enum { KEPT = 1 << 15 };

struct changes {
    int64_t next;
    uint64_t keys[KEPT];
};

void changes_note(struct jobs *jobs, struct job_id id)
{
    if (jobs->changes)
        jobs->changes->keys[jobs->changes->next++ % KEPT] = job_id_key(id);
}

int64_t changes_next(struct jobs *jobs)
{
    if (!jobs->changes)
        jobs->changes = xcalloc(1, sizeof *jobs->changes);
    return jobs->changes->next;
}

bool changes_get(const struct jobs *jobs, int64_t number, struct job_id *id)
{
    const struct changes *changes = jobs->changes;
    if (!changes || number < MAX(changes->next - KEPT, 0) || number >= changes->next)
        return false;
    *id = job_id_of_key(changes->keys[number % KEPT]);
    return true;
}
