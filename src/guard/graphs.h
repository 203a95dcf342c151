#pragma once

#include "guard/gpu.h"

/* graphs.c: announces an allocation in a graph. Returns false if that alone can never fit. */
bool graph_allocation_fits(struct gpu *gpu, uint64_t size);
