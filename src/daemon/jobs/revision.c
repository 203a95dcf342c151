#include "daemon/jobs/revision.h"

#include "base/alloc.h"
#include "daemon/jobs/changes.h"
#include "daemon/jobs/queue.h"

struct revision_record revision_copy_record(const struct revision *revision)
{
    struct revision_record record = revision_record_in(revision, batch_spec(revision->batch));
    json_incref(record.options);
    json_incref(record.scope_gpus);
    json_incref(record.devices);
    return record;
}

json_t *revision_options(const struct revision *revision)
{
    return revision_record_in(revision, batch_spec(revision->batch)).options;
}

struct revision *draft_create(struct batch *batch, struct revision_record record, struct error *err)
{
    struct revision *draft = xcalloc(1, sizeof *draft);
    *draft = (struct revision){.batch = batch, .record = record};
    if (revision_read(draft, batch_spec(batch), err) == 0)
        return draft;
    draft_destroy(draft);
    return NULL;
}

void draft_destroy(struct revision *draft)
{
    if (draft)
        revision_clear(draft);
    free(draft);
}

static void note_change(struct batch *batch)
{
    batch->record.revised = batch->revisions_unsaved = true;
    batch_mark_changed(batch);
}

void revisions_save(struct batch *batch)
{
    if (!batch->revisions_unsaved)
        return;
    json_t *all = json_array();
    revisions_each (revision, batch)
        json_array_append_new(all, revision->record.options
                                       ? record_encode(revision_fields, &revision->record, NULL)
                                       : json_null());
    store_write_revisions(batch->owner->store, batch->record.id, all);
    batch->revisions_unsaved = false;
    json_decref(all);
}

void revision_replace(struct revision *revision, struct revision *draft)
{
    struct batch *batch = revision->batch;
    struct revision old = *revision;
    queue_leave(revision);
    revision->record = draft->record;
    revision->request = draft->request;
    revision->demand = draft->demand;
    revision->scope_gpus = draft->scope_gpus;
    revision->generation++;
    revision->spare = false;
    draft->record = old.record;
    draft->request = old.request;
    list_each (job, &revision->queued, struct job, queued_link)
        job_reset_candidate(job);
    note_change(batch);
    if (revision == &batch->base)
        store_write_name(batch->owner->store, batch->record.id, revision->request.name);
    changes_note(batch->owner, (struct job_id){batch->record.id});
    loop_set_reschedule(batch->owner->loop, true);
}

int revisions_mark_spare(struct batch *batch)
{
    bool *used = xcalloc(1 + batch->other_count, sizeof *used);
    int count = 0;
    store_find_revisions(batch->owner->store, batch->record.id, used, 1 + batch->other_count);
    revisions_each (revision, batch) {
        revision->spare = revision->number > 0 && !used[revision->number] &&
                          revision->number != batch->record.rest_revision;
        count += !revision->spare;
    }
    free(used);
    return count;
}

struct revision *revision_find(const struct revision *draft)
{
    revisions_each (revision, draft->batch)
        if (!revision->spare && json_equal(revision_options(revision), draft->record.options))
            return revision;
    return NULL;
}

struct revision *revision_intern(const struct revision *draft)
{
    struct batch *batch = draft->batch;
    struct revision *revision = revision_find(draft);
    if (revision)
        return revision;
    struct revision *copy = draft_create(batch, revision_copy_record(draft), NULL);
    revisions_each (spare, batch)
        if (spare->spare) {
            revision_replace(spare, copy);
            draft_destroy(copy);
            return spare;
        }
    APPEND(batch->others, batch->other_count) = copy;
    copy->number = batch->other_count;
    note_change(batch);
    return copy;
}
