/* Reports how the simulated cards connect to the CPUs and to each other. */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "sim/nvml_core.h"

nvmlReturn_t nvmlDeviceGetCpuAffinity(nvmlDevice_t device, unsigned int words, unsigned long *mask)
{
    enum { WORD_BITS = sizeof *mask * CHAR_BIT };
    NVML_CALL(nvml_check_device(device, QUERY_AFFINITY, mask && words));
    const struct card *card = nvml_card(device);
    long present = sysconf(_SC_NPROCESSORS_CONF);
    memset(mask, 0, words * sizeof *mask);
    for (unsigned cpu = 0; cpu < MAX_CPUS && cpu / WORD_BITS < words; cpu++)
        if (card->has_cpus ? card->cpus[cpu / 8] >> cpu % 8 & 1 : cpu < present)
            mask[cpu / WORD_BITS] |= 1UL << cpu % WORD_BITS;
    return NVML_SUCCESS;
}

static nvmlReturn_t check_pair(nvmlDevice_t device, nvmlDevice_t other, bool arguments_valid)
{
    nvmlReturn_t problem = nvml_check_device(device, QUERY_TOPOLOGY, arguments_valid);
    return problem ? problem : nvml_check_device(other, QUERY_TOPOLOGY, true);
}

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t device, nvmlDevice_t other,
                                                 nvmlGpuTopologyLevel_t *level)
{
    NVML_CALL(check_pair(device, other, level));
    *level = nvml_card(device)->ancestors[other->unit.card];
    return NVML_SUCCESS;
}

static bool has_link(nvmlDevice_t device, int far_end)
{
    const struct card *card = nvml_card(device);
    for (int i = 0; i < card->link_count; i++)
        if (card->links[i] == far_end)
            return true;
    return false;
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t device, nvmlDevice_t other,
                                    nvmlGpuP2PCapsIndex_t capability, nvmlGpuP2PStatus_t *status)
{
    NVML_CALL(check_pair(device, other, status));
    bool linked =
        has_link(device, other->unit.card) || (has_link(device, SWITCH) && has_link(other, SWITCH));
    bool by_bus = capability != NVML_P2P_CAPS_INDEX_NVLINK &&
                  nvml_card(device)->ancestors[other->unit.card] < NVML_TOPOLOGY_SYSTEM;
    *status = linked || by_bus ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED;
    return NVML_SUCCESS;
}

static nvmlReturn_t check_link(nvmlDevice_t device, unsigned link, bool arguments_valid)
{
    nvmlReturn_t problem =
        nvml_check_device(device, QUERY_TOPOLOGY, arguments_valid && link < MAX_LINKS);
    if (!problem && (int)link >= nvml_card(device)->link_count)
        return NVML_ERROR_NOT_SUPPORTED;
    return problem;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned int link,
                                      nvmlEnableState_t *state)
{
    NVML_CALL(check_link(device, link, state));
    *state = NVML_FEATURE_ENABLED;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned int link,
                                                 nvmlPciInfo_t *pci)
{
    NVML_CALL(check_link(device, link, pci));
    int far_end = nvml_card(device)->links[link];
    struct bus_id switch_bus = {.domain = 0x51b1, .bus = 1 + link % 6};
    *pci = nvml_pci_info(far_end == SWITCH ? switch_bus : sim_state.cards[far_end].bus);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned int link,
                                                 nvmlIntNvLinkDeviceType_t *type)
{
    NVML_CALL(check_link(device, link, type));
    *type = nvml_card(device)->links[link] == SWITCH ? NVML_NVLINK_DEVICE_TYPE_SWITCH
                                                     : NVML_NVLINK_DEVICE_TYPE_GPU;
    return NVML_SUCCESS;
}
