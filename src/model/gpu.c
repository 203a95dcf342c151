#include "model/gpu.h"

#include <stdio.h>

#include "base/text.h"

json_t *gpu_to_json(const struct gpu *gpu)
{
    json_t *json = json_object(), *rings = json_array(), *closeness = json_array();
    put_text(json, "uuid", gpu->uuid);
    put_text(json, "card_uuid", gpu->card_uuid);
    put_text(json, "name", gpu->name);
    put_text(json, "bus", gpu->bus);
    put_int(json, "index", gpu->index);
    put_int(json, "slice", gpu->slice);
    put_int(json, "gpu_instance", gpu->gpu_instance);
    put_int(json, "compute_instance", gpu->compute_instance);
    put_int(json, "minor", gpu->minor);
    put_int(json, "cuda_rank", gpu->cuda_rank);
    put_int(json, "total", gpu->total);
    for (int r = 0; r < CPU_DISTANCES; r++)
        json_array_append_new(rings, json_cpuset(&gpu->near_cpus[r]));
    for (int index = 0; index < MAX_GPUS; index++)
        json_array_append_new(closeness, json_integer(gpu->closeness[index]));
    put(json, "rings", rings);
    put(json, "closeness", closeness);
    return json;
}

void gpu_from_json(struct gpu *gpu, const json_t *json)
{
    *gpu = (struct gpu){
        .index = get_int(json, "index"),
        .slice = get_int(json, "slice"),
        .gpu_instance = get_int(json, "gpu_instance"),
        .compute_instance = get_int(json, "compute_instance"),
        .minor = get_int(json, "minor"),
        .cuda_rank = get_int(json, "cuda_rank"),
        .total = get_int(json, "total"),
    };
    copy_text(gpu->uuid, sizeof gpu->uuid, get_text(json, "uuid"));
    copy_text(gpu->card_uuid, sizeof gpu->card_uuid, get_text(json, "card_uuid"));
    copy_text(gpu->name, sizeof gpu->name, get_text(json, "name"));
    copy_text(gpu->bus, sizeof gpu->bus, get_text(json, "bus"));
    for (int r = 0; r < CPU_DISTANCES; r++)
        gpu->near_cpus[r] = cpuset_parse(text_of(json_array_get(get(json, "rings"), r)));
    for (int index = 0; index < MAX_GPUS; index++)
        gpu->closeness[index] = json_integer_value(json_array_get(get(json, "closeness"), index));
}

struct label gpu_label(const struct gpu *gpu)
{
    struct label label;
    if (gpu->index == UNKNOWN)
        copy_text(label.text, sizeof "GPU-12345678", gpu->uuid);
    else if (gpu->slice == UNKNOWN)
        snprintf(label.text, sizeof label.text, "%d", gpu->index);
    else
        snprintf(label.text, sizeof label.text, "%d:%d", gpu->index, gpu->slice);
    return label;
}

int gpu_find(const struct gpu *gpus, int count, const char *uuid)
{
    for (int g = 0; g < count; g++)
        if (streq(gpus[g].uuid, uuid))
            return g;
    return -1;
}
