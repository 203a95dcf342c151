#include "machine/machine.h"

#include <stdio.h>

#include "base/text.h"
#include "model/devices.h"

/* Returns a UUID's position, or -1 if the table is full. A new UUID is added as an absent GPU. */
static int machine_position(struct machine *machine, const char *uuid)
{
    int g = gpu_find(machine->gpus, machine->count, uuid);
    if (g >= 0 || machine->count == MAX_GPUS)
        return g;
    g = machine->count++;
    machine->gpus[g] = (struct gpu){.index = UNKNOWN, .slice = UNKNOWN, .minor = UNKNOWN};
    machine->states[g] = (struct gpu_state){.used = UNKNOWN, .utilization = UNKNOWN};
    copy_text(machine->gpus[g].uuid, UUID_SIZE, uuid);
    return g;
}

gpuset machine_set_from_json(struct machine *machine, const json_t *uuids)
{
    gpuset set = 0;
    for (size_t i = 0; i < json_array_size(uuids); i++) {
        int g = machine_position(machine, text_of(json_array_get(uuids, i)));
        set |= g >= 0 ? gpuset_of(g) : 0;
    }
    return set;
}

json_t *machine_set_to_json(const struct machine *machine, gpuset set)
{
    json_t *uuids = json_array();
    gpuset_each (g, set)
        json_array_append_new(uuids, json_text(machine->gpus[g].uuid));
    return uuids;
}

static void update_inventory(struct machine *machine, const json_t *inventory)
{
    for (int g = 0; g < machine->count; g++)
        machine->gpus[g].index = UNKNOWN;
    for (size_t i = 0; i < json_array_size(inventory); i++) {
        const json_t *gpu = json_array_get(inventory, i);
        int g = machine_position(machine, get_text(gpu, "uuid"));
        if (g >= 0)
            gpu_from_json(&machine->gpus[g], gpu);
    }
}

static void update_state(struct gpu_state *state, const struct gpu *gpu, const json_t *sample)
{
    uint64_t reserved = get_int(sample, "reserved");
    bool measured = get(sample, "used") && gpu->total > reserved;
    state->capacity = measured ? gpu->total - reserved : 0;
    state->used = measured ? get_int(sample, "used") : UNKNOWN;
    state->utilization = get(sample, "utilization") ? get_int(sample, "utilization") : UNKNOWN;
    state->exclusive = get_bool(sample, "exclusive");
    state->mps_server = get_bool(sample, "mps_server");
    if (get(sample, "xid"))
        state->xid = get_int(sample, "xid");
    copy_text(state->problem, sizeof state->problem, get_text(sample, "problem"));
    if (state->xid && !*state->problem)
        snprintf(state->problem, sizeof state->problem,
                 "it reported a hardware fault (Xid %d); once it is checked, run 'berth resume %s'",
                 state->xid, gpu_label(gpu).text);
}

void machine_update(struct machine *machine, const json_t *sample)
{
    const json_t *driver = get(sample, "driver");
    machine->driver = !get(driver, "problem")         ? DRIVER_WORKING
                      : get_bool(driver, "installed") ? DRIVER_BROKEN
                                                      : DRIVER_ABSENT;
    fail(&machine->driver_problem, "%s", get_text(driver, "problem"));
    copy_text(machine->driver_version, sizeof machine->driver_version, get_text(driver, "version"));
    if (get(sample, "inventory"))
        update_inventory(machine, get(sample, "inventory"));

    machine->present = 0;
    machine->numbering_in_doubt = get_bool(driver, "mps");
    for (size_t i = 0; i < json_array_size(get(sample, "gpus")); i++) {
        const json_t *reading = json_array_get(get(sample, "gpus"), i);
        int g = gpu_find(machine->gpus, machine->count, get_text(reading, "uuid"));
        if (g < 0)
            continue;
        update_state(&machine->states[g], &machine->gpus[g], reading);
        machine->present |= get_bool(reading, "denied") ? 0 : gpuset_of(g);
        machine->numbering_in_doubt |=
            *machine->states[g].problem || machine->gpus[g].slice != UNKNOWN;
    }
}

const char *machine_problem(const struct machine *machine, int g)
{
    if (machine->driver != DRIVER_WORKING)
        return machine->driver == DRIVER_UNASKED ? "the driver has yet to answer"
                                                 : machine->driver_problem.text;
    if (!gpuset_has(machine->present, g))
        return "the driver no longer lists it; see what nvidia-smi says";
    return *machine->states[g].problem ? machine->states[g].problem : NULL;
}

gpuset machine_scope(const struct machine *machine, const struct scope *scope)
{
    /* Slurm leaves the variable unset in a job that was granted no GPU. */
    if (scope->in_slurm && !scope->visible_devices)
        return 0;
    gpuset open = 0;
    gpuset_each (g, machine->present) {
        int minor = machine->gpus[g].minor;
        if (minor < 0 || minor >= 64 || !(scope->denied_minors >> minor & 1))
            open |= gpuset_of(g);
    }
    return devices_visible(machine->gpus, open, scope->visible_devices, scope->by_bus);
}
