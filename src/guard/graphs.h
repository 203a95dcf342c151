#pragma once

#include "guard/gpu.h"

/* Records an allocation in a graph. Returns false if the allocation can never fit, even alone. */
bool graph_allocation_fits(struct gpu *gpu, uint64_t size);
