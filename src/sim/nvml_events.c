/* Xid events in the simulated NVML. Each `xid=` in the spec reaches each event set once. */
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "sim/nvml_core.h"

struct nvmlEventSet_st {
    bool watched[MAX_CARDS];
    int delivered_count;
    struct xid delivered[MAX_XIDS];
};

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set)
{
    NVML_CALL(nvml_check(set));
    *set = calloc(1, sizeof **set);
    return *set ? NVML_SUCCESS : NVML_ERROR_UNKNOWN;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set)
{
    NVML_CALL(nvml_check(set));
    free(set);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSupportedEventTypes(nvmlDevice_t device, unsigned long long *types)
{
    NVML_CALL(nvml_check_device(device, 0, types));
    *types = nvmlEventTypeXidCriticalError;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types,
                                      nvmlEventSet_t set)
{
    NVML_CALL(nvml_check_device(device, 0, set));
    if (types != nvmlEventTypeXidCriticalError)
        return NVML_ERROR_NOT_SUPPORTED;
    set->watched[device->unit.card] = true;
    return NVML_SUCCESS;
}

static int occurrences(const struct xid *list, int count, struct xid xid)
{
    int found = 0;
    while (count--)
        found += list[count].card == xid.card && list[count].number == xid.number;
    return found;
}

static nvmlReturn_t next_event(nvmlEventSet_t set, nvmlEventData_t *event)
{
    NVML_CALL(nvml_check(set && event));
    for (int i = 0; i < sim_state.xid_count && set->delivered_count < MAX_XIDS; i++) {
        struct xid xid = sim_state.xids[i];
        if (!set->watched[xid.card] || occurrences(set->delivered, set->delivered_count, xid) >=
                                           occurrences(sim_state.xids, sim_state.xid_count, xid))
            continue;
        set->delivered[set->delivered_count++] = xid;
        *event = (nvmlEventData_t){nvml_handle((struct unit){xid.card, WHOLE}),
                                   nvmlEventTypeXidCriticalError, xid.number, UINT_MAX, UINT_MAX};
        return NVML_SUCCESS;
    }
    return NVML_ERROR_TIMEOUT;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *event,
                                 unsigned int timeout_ms)
{
    int64_t deadline = monotonic_now() + timeout_ms * MILLISECOND;
    for (;;) {
        nvmlReturn_t result = next_event(set, event);
        int64_t now = monotonic_now();
        if (result != NVML_ERROR_TIMEOUT || now >= deadline)
            return result;
        sleep_until(MIN(now + 100 * MILLISECOND, deadline));
    }
}
