/*
 * Renumbers NVML's GPUs in a process whose CUDA_VISIBLE_DEVICES the guard overrides. PyTorch counts
 * and identifies its devices by reading that variable as a list of NVML indices. Each requested
 * index must therefore lead to the GPU that CUDA gives for it. NVML's count must also cut the list
 * off where CUDA's list ends.
 */
#include <sys/param.h>

#include "guard/driver.h"
#include "guard/libraries.h"
#include "guard/visible.h"

/* NCCL's processes exchange their GPUs' indices, so NCCL must see the true ones. */
static bool is_renumbered(const void *caller, struct device_choice *choice)
{
    return device_choice_is_overridden(choice) && !is_in_library(caller, "libnccl") &&
           !is_in_library(caller, "libtorch");
}

static nvmlReturn_t count_devices(__typeof__(nvmlDeviceGetCount) *real, unsigned *count,
                                  const void *caller)
{
    struct device_choice choice;
    nvmlReturn_t result = real(count);
    if (result != NVML_SUCCESS || !is_renumbered(caller, &choice))
        return result;

    long least = 0;
    for (int i = 0; i < MIN(choice.asked.count, choice.given.count); i++) {
        long index = choice.asked.names[i].index;
        /* No count would be right. On an error, PyTorch asks CUDA instead. */
        if (index < 0 || index >= LEDGER_MAX_GPUS)
            return NVML_ERROR_NOT_SUPPORTED;
        least = MAX(least, index + 1);
    }
    if (choice.asked.count <= choice.given.count) {
        *count = MAX(*count, least);
        return NVML_SUCCESS;
    }
    *count = least;
    return least <= choice.asked.names[choice.given.count].index ? NVML_SUCCESS
                                                                 : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetCount(unsigned int *count)
{
    return count_devices(REAL(nvmlDeviceGetCount), count, __builtin_return_address(0));
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *count)
{
    return count_devices(REAL(nvmlDeviceGetCount_v2), count, __builtin_return_address(0));
}

static int place_of(const struct device_list *list, int count, long index)
{
    for (int i = 0; i < count; i++)
        if (list->names[i].index == index)
            return i;
    return -1;
}

static nvmlReturn_t open_given(__typeof__(nvmlDeviceGetHandleByIndex) *real,
                               const struct device_name *name, nvmlDevice_t *device)
{
    return name->index < 0 ? REAL(nvmlDeviceGetHandleByUUID)(name->text, device)
                           : real(name->index, device);
}

static nvmlReturn_t open_device(__typeof__(nvmlDeviceGetHandleByIndex) *real, long wanted,
                                nvmlDevice_t *device, const void *caller)
{
    struct device_choice choice;
    if (!is_renumbered(caller, &choice))
        return real(wanted, device);
    int pairs = MIN(choice.asked.count, choice.given.count);
    int place = place_of(&choice.asked, pairs, wanted);
    if (place >= 0)
        return open_given(real, &choice.given.names[place], device);

    /* A GPU whose index now leads to one of the job's GPUs takes the index that became free. */
    long index = wanted;
    for (int i = 0; i < pairs && (place = place_of(&choice.given, pairs, index)) >= 0; i++)
        index = choice.asked.names[place].index;
    nvmlReturn_t result = real(index, device);

    /* The count may exceed the true one, and every index below it must open a GPU. */
    for (place = 0; result == NVML_ERROR_INVALID_ARGUMENT && place < pairs; place++)
        if (wanted < choice.asked.names[place].index)
            return open_given(real, &choice.given.names[place], device);
    return result;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned int index, nvmlDevice_t *device)
{
    return open_device(REAL(nvmlDeviceGetHandleByIndex), index, device,
                       __builtin_return_address(0));
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device)
{
    return open_device(REAL(nvmlDeviceGetHandleByIndex_v2), index, device,
                       __builtin_return_address(0));
}
