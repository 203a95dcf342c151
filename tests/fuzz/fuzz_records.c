/* The input is a keeper's journal, whose first line is read as each kind of record. */
#include "scratch.h"

#include <fcntl.h>
#include <unistd.h>

#include "keeper/files.h"
#include "metrics/metrics.h"
#include "model/batch.h"
#include "model/launch.h"

static const struct field *const kinds[] = {
    start_record_fields, outcome_fields,        attempt_fields,  launch_spec_fields,
    hook_spec_fields,    launch_context_fields, revision_fields, batch_spec_fields,
};

static struct home home;

/* A table does not say how large its struct is, but the end of its last member does. */
static void *allocate_record(const struct field *fields)
{
    size_t size = 0;
    for (const struct field *field = fields; field->key; field++)
        size = MAX(size, field->offset + field->size);
    return xcalloc(size, 1);
}

/* A record must be the same once it has been written over whatever the journal held. */
static void check_record(const struct field *fields, const json_t *json, int journal)
{
    struct error err = {0};
    void *record = allocate_record(fields);
    if (record_decode(fields, json, record, &err) < 0) {
        require(*err.text);
        free(record);
        return;
    }
    json_t *before = record_encode(fields, record, NULL);
    require(journal_write(journal, fields, record) == 0);
    record_free(fields, record);

    json_t *stored = journal_read(&home, "k");
    require(record_decode(fields, stored, record, &err) == 0);
    json_t *after = record_encode(fields, record, NULL);
    require(json_equal(before, after));
    record_free(fields, record);
    free(record);
    json_decref(after);
    json_decref(stored);
    json_decref(before);
}

/* A keeper goes on from the metrics that the store, a file or another machine has given it. */
static void check_earlier_metrics(const json_t *launch)
{
    static const char output[] = "step 2 loss: 0.5\nstep 3 loss: 0.25\n";
    struct metrics_options options = {.watch = "loss",
                                      .earlier_summary = get(launch, "earlier_metrics"),
                                      .earlier_curves = get(launch, "earlier_curves")};
    struct metrics *metrics = metrics_create(options, NULL);
    metrics_feed(metrics, output, strlen(output));
    json_t *summary = metrics_summary(metrics), *curves = metrics_curves(metrics);
    require(get_real(get(summary, "loss"), "last") == 0.25 && get(curves, "loss"));
    json_decref(curves);
    json_decref(summary);
    metrics_destroy(metrics);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!home.root)
        scratch_home(&home);
    char *path = keeper_file_path(&home, "k", KEEPER_JOURNAL);
    int journal = create_file(path, O_EXCL, NULL);
    require(journal >= 0 && write_all(journal, data, size) == 0);
    json_t *json = journal_read(&home, "k");
    for (size_t i = 0; json && i < LENGTH(kinds); i++)
        check_record(kinds[i], json, journal);
    if (json_is_object(get(json, "earlier_metrics")) && json_is_object(get(json, "earlier_curves")))
        check_earlier_metrics(json);
    json_decref(json);
    close(journal);
    unlink(path);
    free(path);
    return 0;
}
