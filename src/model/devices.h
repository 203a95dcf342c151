/* Lists of GPUs as people write them. In all of these, sets are of positions in `gpus`. */
#pragma once

#include "model/gpu.h"

/*
 * The GPUs among `present` that CUDA would show a process with this CUDA_VISIBLE_DEVICES, which is
 * NULL if unset. Like CUDA, it never complains: the list just ends at its first bad entry.
 * `by_bus` is whether the process has CUDA_DEVICE_ORDER=PCI_BUS_ID.
 */
gpuset devices_visible(const struct gpu *gpus, gpuset present, const char *list, bool by_bus);

/* Reads a list that a user gave to berth, where every entry must name something. */
int devices_parse(const struct gpu *gpus, gpuset present, const char *list, gpuset *set,
                  struct error *err);

/* Adds labels with commas between. */
void devices_format(struct buffer *out, const struct gpu *gpus, gpuset set);
