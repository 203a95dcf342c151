#include "daemon/views/views.h"

#include "base/alloc.h"
#include "daemon/attempts/machine_view.h"
#include "daemon/jobs/paths.h"

static json_t *known(int64_t value, bool is_known)
{
    return is_known ? json_integer(value) : NULL;
}

static json_t *view_leases(const struct attempts *attempts, int g, uint64_t *granted)
{
    json_t *leases = json_array();
    attempts_each (attempt, attempts) {
        const struct lease *lease = &attempt->active.lease;
        if (!gpuset_has(lease->gpus, g) || attempt->job->batch->parent)
            continue;
        uint64_t share =
            lease->kind == LEASE_WHOLE ? attempts->machine->states[g].capacity : lease->bytes;
        json_t *json = json_object();
        put_text(json, "id", job_id_format(attempt->job->record.id).text);
        put_text(json, "lease", lease_kind_name(lease->kind));
        put_int(json, "gpu_mem", share);
        put_int(json, "gpu_mem_used", attempt->measured);
        json_array_append_new(leases, json);
        *granted += share;
    }
    return leases;
}

static json_t *view_gpu(const struct attempts *attempts, const struct machine_view *view, int g,
                        gpuset scope)
{
    const struct gpu *gpu = &attempts->machine->gpus[g];
    const struct gpu_state *state = &attempts->machine->states[g];
    const char *problem = machine_problem(attempts->machine, g);
    uint64_t granted = 0;
    json_t *json = json_object();
    put_int(json, "index", gpu->index);
    put(json, "slice", known(gpu->slice, gpu->slice != UNKNOWN));
    put_text(json, "label", gpu_label(gpu).text);
    put_text(json, "uuid", gpu->uuid);
    put_text(json, "name", gpu->name);
    put_text(json, "state",
             problem                                      ? "out-of-service"
             : gpuset_has(attempts->jobs->paused_gpus, g) ? "paused"
                                                          : "ok");
    put_text(json, "problem", problem);
    put_bool(json, "allowed", gpuset_has(scope, g));
    put_bool(json, "exclusive", state->exclusive);
    put(json, "jobs", view_leases(attempts, g, &granted));
    put(json, "memory_total", known(gpu->total, gpu->total));
    put(json, "memory_capacity", known(state->capacity, state->capacity));
    put(json, "memory_used", known(state->used, state->used != UNKNOWN));
    put(json, "memory_granted", known(granted, state->capacity));
    put(json, "memory_strangers",
        known(MIN(view->states[g].foreign_bytes + view->states[g].claimed,
                  MAX(state->capacity, view->states[g].foreign_bytes)),
              state->capacity || state->foreign.bytes));
    put(json, "memory_free", known(sched_room(view, g), state->capacity));
    put(json, "utilization", known(state->utilization, state->utilization != UNKNOWN));
    put(json, "strangers", foreign_usage_to_json(&state->foreign));
    put(json, "claims", other_daemons_to_json(&attempts->monitor->others, g));
    put(json, "near_cpus", json_cpuset(&gpu->near_cpus[0]));
    return json;
}

void view_machine(json_t *json, const struct attempts *attempts, const struct scope *scope)
{
    const struct machine *machine = attempts->machine;
    struct machine_view view;
    machine_view_build(&view, attempts, NULL);
    json_t *gpus = json_array(), *driver = json_object();
    gpuset allowed = machine_scope(machine, scope);
    for (int index = 0; index < MAX_GPUS; index++)
        gpuset_each (g, machine->present)
            if (machine->gpus[g].index == index)
                json_array_append_new(gpus, view_gpu(attempts, &view, g, allowed));
    bool working = machine->driver == DRIVER_WORKING;
    put_text(driver, "state",
             working                            ? "working"
             : machine->driver == DRIVER_ABSENT ? "absent"
                                                : "broken");
    put_text(driver, "version", *machine->driver_version ? machine->driver_version : NULL);
    put_text(driver, "problem", working ? NULL : machine->driver_problem.text);
    put(json, "gpus", gpus);
    put(json, "driver", driver);
    put_bool(json, "paused", attempts->jobs->paused);
    put_owned_text(json, "logs", logs_folder(attempts->jobs));
    machine_view_free(&view);
}
