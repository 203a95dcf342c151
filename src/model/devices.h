/* Reads and writes lists of GPUs as people type them. Each gpuset holds positions in `gpus`. */
#pragma once

#include "model/gpu.h"

/*
 * Returns the GPUs among `present` that CUDA shows with this CUDA_VISIBLE_DEVICES, which is NULL
 * if unset. As in CUDA, a bad entry is no error: the list ends there. `by_bus` is whether the
 * process has CUDA_DEVICE_ORDER=PCI_BUS_ID.
 */
gpuset devices_visible(const struct gpu *gpus, gpuset present, const char *list, bool by_bus);

/* Reads a list that a user gave to berth. Every entry must name a GPU. */
int devices_parse(const struct gpu *gpus, gpuset present, const char *list, gpuset *set,
                  struct error *err);

/* Adds the GPUs' labels, with commas between them. */
void devices_format(struct buffer *out, const struct gpu *gpus, gpuset set);
