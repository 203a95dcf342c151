#include "daemon/requests/edit.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/attempts/machine_view.h"
#include "daemon/cluster/delegation.h"
#include "daemon/requests/gpu_options.h"
#include "daemon/requests/metric_options.h"
#include "daemon/requests/search_options.h"
#include "model/edit.h"
#include "model/limits.h"

static json_t *changes_of(const struct edit *edit)
{
    return get(edit->request, "options");
}

/* The GPUs are those that the submitter could use, whoever makes the change. */
static int resolve_gpus(const struct edit *edit, struct revision_record *record, struct error *err)
{
    struct batch *batch = edit->batch;
    const struct batch_spec *spec = batch_spec(batch);
    struct gpu_scope scope = {
        batch->owner->machine, spec, attempt_of_token(edit->server->attempts, batch->parent),
        batch->base.scope_gpus, spec->gpus == 0 && !options_value(spec->options, "gpus")};
    struct request request;
    int result = -1;
    /* A CPU job may have been accepted before the daemon had seen the GPUs. */
    if (spec->gpus == 0 && !spec->parent)
        scope.gpus = machine_scope(scope.machine, &spec->scope);
    json_decref(record->scope_gpus);
    record->scope_gpus = machine_set_to_json(scope.machine, scope.gpus);
    json_decref(record->devices);
    record->devices = NULL;
    if (request_parse(&request, record->options, err) == 0 &&
        (record->gpus = resolve_gpu_count(&scope, &request, edit->reply, err)) >= 0)
        result = resolve_devices(&scope, &request, &record->devices, err);
    request_free(&request);
    return result;
}

static int check_resources(const struct edit *edit, const struct revision *draft, struct error *err)
{
    struct attempts *attempts = edit->server->attempts;
    struct machine_view view;
    machine_view_build(&view, attempts, attempt_of_token(attempts, edit->batch->parent));
    int result = sched_check(&view, &draft->demand, err);
    machine_view_free(&view);
    return result;
}

/*
 * Only what is changed is checked, so that a GPU that has failed since does not stand in the way.
 */
static int check_draft(const struct edit *edit, const struct revision *draft, const json_t *changes,
                       struct error *err)
{
    struct batch *batch = edit->batch;
    const struct trials *trials = batch_detail(batch)->trials;
    if (batch->kind == BATCH_RUN &&
        (changes_affect(changes, "gpu-mem") || changes_affect(changes, "preemptible")) &&
        check_foreground(&draft->request, err) < 0)
        return -1;
    if (!batch->cluster && changes_find(changes, EDIT_RESOURCES) &&
        check_resources(edit, draft, err) < 0)
        return -1;
    bool reads_differently = changes_affect(changes, "metric") ||
                             changes_affect(changes, "metrics-from") ||
                             changes_affect(changes, "max-parallel");
    return trials && reads_differently
               ? check_metric_options(&draft->request, batch->kind, trials, err)
               : 0;
}

static struct revision *make_draft(const struct edit *edit, const struct revision *revision,
                                   const json_t *changes, struct error *err)
{
    struct revision_record record = revision_copy_record(revision);
    json_decref(record.options);
    record.options = options_change(revision_options(revision), changes);
    if (options_check_limits(record.options, err) < 0 ||
        (changes_find(changes, EDIT_RESOURCES) && resolve_gpus(edit, &record, err) < 0)) {
        record_free(revision_fields, &record);
        return NULL;
    }
    struct revision *draft = draft_create(edit->batch, record, err);
    if (draft && check_draft(edit, draft, changes, err) == 0)
        return draft;
    draft_destroy(draft);
    return NULL;
}

static int plan_replacements(struct edit *edit, struct error *err)
{
    json_t *changes = changes_within(changes_of(edit), edit->whole ? EDIT_ANY : EDIT_BATCH);
    int result = 0;
    revisions_each (revision, edit->batch) {
        if (result < 0 || json_array_size(changes) == 0)
            break;
        if (!revision->spare &&
            !(edit->replacements[revision->number] = make_draft(edit, revision, changes, err)))
            result =
                revision->number == 0
                    ? -1
                    : refuse(err, "for the jobs that have options of their own: %s", err->text);
    }
    json_decref(changes);
    return result;
}

static void note_revision(struct job *job, void *selected)
{
    ((bool *)selected)[job_revision(job)->number] = true;
}

/* Notes which revisions the selected jobs have. Returns false if the slice ended first. */
static bool find_selected(struct edit *edit, const struct slice *slice)
{
    struct batch *batch = edit->batch;
    if (selection_has_rowless(batch, edit->selection) &&
        batch->record.rest_revision < edit->revision_count)
        edit->selected[batch->record.rest_revision] = true;
    return selection_each(batch, &edit->planned, slice, note_revision, edit->selected);
}

/* Returns what the edits of this request have noted of the batch: {"used", "new": {OPTIONS}}. */
static json_t *additions_of(const struct edit *edit)
{
    struct label id = job_id_format((struct job_id){edit->batch->record.id});
    if (!get(edit->additions, id.text)) {
        int used = edit->revision_count > MAX_REVISIONS / 2 ? revisions_mark_spare(edit->batch)
                                                            : edit->revision_count;
        put(edit->additions, id.text, json_pack("{sis{}}", "used", used, "new"));
    }
    return get(edit->additions, id.text);
}

static int count_if_new(const struct edit *edit, const struct revision *draft, struct error *err)
{
    if (revision_find(draft))
        return 0;
    json_t *additions = additions_of(edit);
    char *options = json_to_text(draft->record.options);
    put_bool(get(additions, "new"), options, true);
    free(options);
    if (get_int(additions, "used") + json_object_size(get(additions, "new")) <= MAX_REVISIONS)
        return 0;
    return refuse(
        err,
        "the jobs of one batch can have up to %d different sets of options; submit these jobs anew",
        MAX_REVISIONS);
}

static int plan_successors(struct edit *edit, struct error *err)
{
    revisions_each (revision, edit->batch) {
        struct revision **draft = &edit->successors[revision->number];
        if (edit->selected[revision->number] &&
            (!(*draft = make_draft(edit, revision, changes_of(edit), err)) ||
             count_if_new(edit, *draft, err) < 0))
            return -1;
    }
    return 0;
}

static int check_keepers(const struct edit *edit, struct error *err)
{
    attempts_each (attempt, edit->server->attempts)
        if (selection_has(edit->batch, edit->selection, attempt->job) && !attempt->active.ending &&
            !attempt->keeper->takes_timeout) {
            struct label id = job_id_format(attempt->job->record.id);
            return refuse(
                err,
                "%s was started by an earlier berth, or its keeper cannot be reached, so its "
                "time limit is fixed; 'berth requeue %s --timeout TIME' starts it again with "
                "another",
                id.text, id.text);
        }
    return 0;
}

/* A job that is being requeued gets its new limit when it starts again. */
static bool changes_running_timeout(const struct edit *edit)
{
    return changes_affect(changes_of(edit), "timeout") && edit->selection.states == JOB_STATES_ALL;
}

static int plan(struct edit *edit, struct error *err)
{
    const char *max_trials = options_value(changes_of(edit), "max-trials");
    additions_of(edit); /* Spare revisions must be known before any replacement is planned. */
    if ((max_trials &&
         plan_search_size(edit->batch, max_trials, &edit->size, edit->reply, err) < 0) ||
        (changes_running_timeout(edit) && check_keepers(edit, err) < 0) ||
        plan_replacements(edit, err) < 0)
        return -1;
    bool for_jobs = changes_find(changes_of(edit), EDIT_ANY & ~EDIT_BATCH);
    return for_jobs && !edit->whole ? plan_successors(edit, err) : 0;
}

int edit_plan(struct edit *edit, const struct slice *slice, struct error *err)
{
    struct batch *batch = edit->batch;
    struct selection selection = edit->selection;
    const char *of_batch = changes_find(changes_of(edit), EDIT_BATCH);
    if (of_batch && selection.number)
        return refuse(
            err, "--%s is for a whole batch; name %" PRId64 " in place of %" PRId64 ".%" PRId64,
            of_batch, batch->record.id, batch->record.id, selection.number);
    if (!edit->selected) {
        edit->revision_count = 1 + batch->other_count;
        edit->replacements = xcalloc(edit->revision_count, sizeof *edit->replacements);
        edit->successors = xcalloc(edit->revision_count, sizeof *edit->successors);
        edit->selected = xcalloc(edit->revision_count, sizeof *edit->selected);
        edit->planned = edit->applied = selection;
    }
    bool all = !selection.number && selection.states == JOB_STATES_ALL;
    if (!all && !find_selected(edit, slice))
        return ANSWER_LATER;
    edit->whole = all || batch->record.lone;
    edit->applies = all || memchr(edit->selected, true, edit->revision_count);
    return edit->applies ? plan(edit, err) : 0;
}

/* An earlier id of the same request may have added revisions, which have the changes already. */
static const struct revision *successor_of(const struct edit *edit, int number)
{
    const struct revision *draft = number < edit->revision_count ? edit->successors[number] : NULL;
    return draft ? revision_intern(draft) : NULL;
}

static void edit_job(struct job *job, void *data)
{
    const struct edit *edit = data;
    /* An auto job would wait for ever if it had outgrown all its new GPUs. It should fail there. */
    if (changes_affect(changes_of(edit), "devices") && job->record.state != JOB_DONE)
        job_forget_min_gpu_mem(job);
    const struct revision *successor = successor_of(edit, job_revision(job)->number);
    if (successor)
        job_set_revision(job, successor);
}

static void set_timeout(struct job *job, void *data)
{
    const struct attempts *attempts = ((struct edit *)data)->server->attempts;
    struct attempt *attempt = attempt_of_job(attempts, job->record.id);
    struct delegation *delegation = delegation_of_job(attempts->clusters, job->record.id);
    const char *duration = options_value(revision_options(job_revision(job)), "timeout");
    if (attempt && !attempt->active.ending && !attempt_is_doomed(attempt))
        attempt_set_timeout(attempt, duration);
    if (delegation)
        delegation_set_timeout(delegation, job, duration);
}

static void edit_batch(const struct edit *edit)
{
    struct batch *batch = edit->batch;
    if (options_value(changes_of(edit), "on-end"))
        store_add_hook(batch->owner->store, batch->record.id, hook_context_of(edit->request),
                       !batch_is_at_end(batch));
    for (int number = 0; number < edit->revision_count; number++)
        if (edit->replacements[number])
            revision_replace(batch_revision(batch, number), edit->replacements[number]);
    const struct revision *successor = selection_has_rowless(batch, edit->selection)
                                           ? successor_of(edit, batch->record.rest_revision)
                                           : NULL;
    if (successor)
        batch_set_rest_revision(batch, successor);
}

int edit_apply(struct edit *edit, const struct slice *slice)
{
    struct batch *batch = edit->batch;
    if (!edit->applies)
        return 0;
    if (!edit->begun)
        edit_batch(edit);
    edit->begun = true;
    if ((!edit->whole || changes_affect(changes_of(edit), "devices")) &&
        !selection_each(batch, &edit->applied, slice, edit_job, edit))
        return ANSWER_LATER;
    if (changes_running_timeout(edit))
        selection_each(batch, &(struct selection){edit->selection.number, STATE_BIT(JOB_RUNNING)},
                       NULL, set_timeout, edit);
    if (edit->size)
        (edit->size > batch->record.size ? batch_extend : batch_truncate)(batch, edit->size);
    return 0;
}

void edit_free(struct edit *edit)
{
    for (int number = 0; number < edit->revision_count; number++) {
        draft_destroy(edit->replacements[number]);
        draft_destroy(edit->successors[number]);
    }
    free(edit->replacements);
    free(edit->successors);
    free(edit->selected);
}
