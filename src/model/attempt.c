#include "model/attempt.h"

#include "base/alloc.h"

static const char *const stops[] = {NULL,    "cancel", "timeout", "interrupt", "restart",
                                    "prune", "idle",   "preempt", "requeue",   "other"};
const struct enum_names stop_names = {stops, LENGTH(stops)};

const struct field outcome_fields[] = {
    FIELD(outcome, token, TEXT, REQUIRED),
    FIELD(outcome, ended, REAL, REQUIRED),
    FIELD(outcome, exit_code, OPTIONAL_INT, OPTIONAL),
    FIELD(outcome, signal, OPTIONAL_INT, OPTIONAL),
    FIELD(outcome, launch_error, INT, OPTIONAL),
    FIELD(outcome, outage, BOOL, OPTIONAL),
    FIELD(outcome, stopped, ENUM, OPTIONAL, &stop_names),
    FIELD(outcome, message, TEXT, OPTIONAL),
    FIELD(outcome, metrics, OBJECT, OPTIONAL),
    FIELD(outcome, rungs, ARRAY, OPTIONAL),
    FIELD(outcome, first_rung, INT, OPTIONAL),
    FIELD(outcome, leaving, BOOL, OPTIONAL),
    FIELD(outcome, gpu_mem_peak, OPTIONAL_INT, OPTIONAL),
    FIELD(outcome, refusals, UINT64, OPTIONAL),
    FIELD(outcome, card_refusals, UINT64, OPTIONAL),
    FIELD(outcome, refused_need, UINT64, OPTIONAL),
    FIELD(outcome, misled, BOOL, OPTIONAL),
    FIELD(outcome, escaped, BOOL, OPTIONAL),
    {NULL},
};

int outcome_decode(const json_t *json, struct outcome *outcome, struct error *err)
{
    if (record_decode(outcome_fields, json, outcome, err) < 0)
        return -1;
    if (outcome->exit_code.present || outcome->signal.present || outcome->launch_error)
        return 0;
    record_free(outcome_fields, outcome);
    return fail(err, "'exit_code' is missing");
}

const struct field keeper_identity_fields[] = {
    FIELD(keeper_identity, name, TEXT, REQUIRED),
    FIELD(keeper_identity, pid, INT, REQUIRED),
    FIELD(keeper_identity, birth, UINT64, REQUIRED),
    FIELD(keeper_identity, boot, TEXT, REQUIRED),
    {NULL},
};

const struct field live_fields[] = {
    FIELD(live_record, keeper, RECORD, REQUIRED, keeper_identity_fields),
    FIELD(live_record, cores, CPUS, REQUIRED),
    FIELD(live_record, since, REAL, REQUIRED),
    FIELD(live_record, port, INT, OPTIONAL),
    FIELD(live_record, stop, ENUM, OPTIONAL, &stop_names),
    FIELD(live_record, shared, BOOL, OPTIONAL),
    FIELD(live_record, unknown, UNKNOWN, OPTIONAL),
    {NULL},
};

const struct field attempt_fields[] = {
    FIELD(attempt_record, started, REAL, REQUIRED),
    FIELD(attempt_record, ended, REAL, OPTIONAL),
    FIELD(attempt_record, host, TEXT, OPTIONAL),
    FIELD(attempt_record, gpu_model, TEXT, OPTIONAL),
    FIELD(attempt_record, gpus, ARRAY, REQUIRED),
    FIELD(attempt_record, gpu_uuids, ARRAY, REQUIRED),
    FIELD(attempt_record, cpus, CPUS, REQUIRED),
    FIELD(attempt_record, gpu_mem, OPTIONAL_INT, OPTIONAL),
    FIELD(attempt_record, gpu_mem_peak, OPTIONAL_INT, OPTIONAL),
    FIELD(attempt_record, utilization, OPTIONAL_INT, OPTIONAL),
    FIELD(attempt_record, options, ARRAY, OPTIONAL),
    FIELD(attempt_record, live, RECORD, OPTIONAL, live_fields),
    FIELD(attempt_record, outcome, TEXT, OPTIONAL),
    FIELD(attempt_record, exit_code, OPTIONAL_INT, OPTIONAL),
    FIELD(attempt_record, signal, OPTIONAL_INT, OPTIONAL),
    FIELD(attempt_record, message, TEXT, OPTIONAL),
    FIELD(attempt_record, metrics, OBJECT, OPTIONAL),
    FIELD(attempt_record, rungs, ARRAY, OPTIONAL),
    FIELD(attempt_record, first_rung, INT, OPTIONAL),
    FIELD(attempt_record, refusals, UINT64, OPTIONAL),
    FIELD(attempt_record, card_refusals, UINT64, OPTIONAL),
    FIELD(attempt_record, refused_need, UINT64, OPTIONAL),
    FIELD(attempt_record, misled, BOOL, OPTIONAL),
    FIELD(attempt_record, escaped, BOOL, OPTIONAL),
    FIELD(attempt_record, crowded, BOOL, OPTIONAL),
    FIELD(attempt_record, gpu_seconds, REAL, OPTIONAL),
    FIELD(attempt_record, seconds_alone, REAL, OPTIONAL),
    FIELD(attempt_record, machine, TEXT, OPTIONAL),
    FIELD(attempt_record, folder, TEXT, OPTIONAL),
    FIELD(attempt_record, cwd, TEXT, OPTIONAL),
    FIELD(attempt_record, left_files, BOOL, OPTIONAL),
    FIELD(attempt_record, unknown, UNKNOWN, OPTIONAL),
    {NULL},
};
