/* A list of GPUs, as --devices and as CUDA_VISIBLE_DEVICES. The first byte says which are present.
 */
#include "fuzz.h"

#include "model/devices.h"

static const struct gpu gpus[] = {
    {"GPU-aa11", "GPU-aa11", .index = 0, .slice = UNKNOWN, .cuda_rank = 1},
    {"GPU-aa22", "GPU-aa22", .index = 1, .slice = UNKNOWN, .cuda_rank = 0},
    {"MIG-bb01", "GPU-bb00", .index = 2, .slice = 0, .gpu_instance = 1, .cuda_rank = 2},
    {"MIG-bb02", "GPU-bb00", .index = 2, .slice = 1, .gpu_instance = 2, .cuda_rank = 2},
    {"GPU-cc33", "GPU-cc33", .index = 10, .slice = UNKNOWN, .cuda_rank = 3},
};

static void check_named(gpuset present, const char *list)
{
    struct error err = {0};
    gpuset named, again;
    if (devices_parse(gpus, present, list, &named, &err) < 0) {
        require_refusal(&err);
        return;
    }
    require(named && !(named & ~present));
    struct buffer labels = {0};
    devices_format(&labels, gpus, named);
    require(devices_parse(gpus, present, buffer_text(&labels), &again, &err) == 0);
    require(again == named);
    buffer_free(&labels);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    gpuset present = data[0] % gpuset_of(LENGTH(gpus));
    char *list = fuzz_text(data + 1, size - 1);
    check_named(present, list);
    require(!(devices_visible(gpus, present, list, true) & ~present));
    require(!(devices_visible(gpus, present, list, false) & ~present));
    free(list);
    return 0;
}
