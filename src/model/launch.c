#include "model/launch.h"

const struct field launch_context_fields[] = {
    FIELD(launch_context, env, STRINGS, REQUIRED),  FIELD(launch_context, cwd, TEXT, OPTIONAL),
    FIELD(launch_context, umask, INT, OPTIONAL),    FIELD(launch_context, nice, INT, OPTIONAL),
    FIELD(launch_context, limits, ARRAY, OPTIONAL), {NULL},
};

const struct field launch_spec_fields[] = {
    FIELD(launch_spec, token, TEXT, REQUIRED),
    FIELD(launch_spec, job, TEXT, REQUIRED),
    FIELD(launch_spec, attempt, INT, REQUIRED),
    FIELD(launch_spec, command, STRINGS, REQUIRED),
    FIELD(launch_spec, context, OBJECT, OPTIONAL),
    FIELD(launch_spec, env, STRINGS, OPTIONAL),
    FIELD(launch_spec, defaults, STRINGS, OPTIONAL),
    FIELD(launch_spec, forced, STRINGS, OPTIONAL),
    FIELD(launch_spec, files, OBJECT, OPTIONAL),
    FIELD(launch_spec, folder, TEXT, REQUIRED),
    FIELD(launch_spec, port, INT, OPTIONAL),
    FIELD(launch_spec, timeout, REAL, OPTIONAL),
    FIELD(launch_spec, grace, REAL, REQUIRED),
    FIELD(launch_spec, kind, ENUM, REQUIRED, &lease_kind_names),
    FIELD(launch_spec, gpu_mem, UINT64, OPTIONAL),
    FIELD(launch_spec, uuids, TEXT, REQUIRED),
    FIELD(launch_spec, indices, TEXT, OPTIONAL),
    FIELD(launch_spec, own_uuids, TEXT, REQUIRED),
    FIELD(launch_spec, ledger, TEXT, OPTIONAL),
    FIELD(launch_spec, cpus, CPUS, REQUIRED),
    FIELD(launch_spec, claims, ARRAY, OPTIONAL),
    FIELD(launch_spec, log, TEXT, OPTIONAL),
    FIELD(launch_spec, step, TEXT, OPTIONAL),
    FIELD(launch_spec, watch, TEXT, OPTIONAL),
    FIELD(launch_spec, rungs, TEXT, OPTIONAL),
    FIELD(launch_spec, patterns, STRINGS, OPTIONAL),
    FIELD(launch_spec, metrics_from, STRINGS, OPTIONAL),
    FIELD(launch_spec, earlier_metrics, OBJECT, OPTIONAL),
    FIELD(launch_spec, earlier_log, TEXT, OPTIONAL),
    FIELD(launch_spec, earlier_curves, OBJECT, OPTIONAL),
    FIELD(launch_spec, quiet_period, REAL, OPTIONAL),
    FIELD(launch_spec, last, BOOL, OPTIONAL),
    {NULL},
};

const struct field hook_spec_fields[] = {
    FIELD(hook_spec, command, TEXT, REQUIRED),
    FIELD(hook_spec, log, TEXT, REQUIRED),
    FIELD(hook_spec, env, STRINGS, REQUIRED),
    FIELD(hook_spec, context, OBJECT, OPTIONAL),
    FIELD(hook_spec, cpus, CPUS, REQUIRED),
    FIELD(hook_spec, timeout, REAL, OPTIONAL),
    {NULL},
};
