#include "model/batch.h"

#include "base/alloc.h"

static const char *const kinds[] = {"submit", "run", "lines", "sweep", "each"};
const struct enum_names batch_kind_names = {kinds, LENGTH(kinds)};

const struct field batch_spec_fields[] = {
    FIELD(batch_spec, kind, ENUM, REQUIRED, &batch_kind_names),
    FIELD(batch_spec, options, ARRAY, OPTIONAL),
    FIELD(batch_spec, command, ARRAY, OPTIONAL),
    FIELD(batch_spec, origin, TEXT, REQUIRED),
    FIELD(batch_spec, git, OBJECT, OPTIONAL),
    FIELD(batch_spec, scope, RECORD, REQUIRED, scope_fields),
    FIELD(batch_spec, scope_gpus, ARRAY, REQUIRED),
    FIELD(batch_spec, devices, ARRAY, OPTIONAL),
    FIELD(batch_spec, gpus, INT, REQUIRED),
    FIELD(batch_spec, keeper, RECORD, OPTIONAL, keeper_identity_fields),
    FIELD(batch_spec, parent, TEXT, OPTIONAL),
    FIELD(batch_spec, holder, INT, OPTIONAL),
    FIELD(batch_spec, cluster, RECORD, OPTIONAL, cluster_spec_fields),
    FIELD(batch_spec, code, OBJECT, OPTIONAL),
    FIELD(batch_spec, head, RECORD, OPTIONAL, head_job_fields),
    {NULL},
};

const struct field revision_fields[] = {
    FIELD(revision_record, options, ARRAY, REQUIRED),
    FIELD(revision_record, scope_gpus, ARRAY, REQUIRED),
    FIELD(revision_record, devices, ARRAY, OPTIONAL),
    FIELD(revision_record, gpus, INT, REQUIRED),
    {NULL},
};
