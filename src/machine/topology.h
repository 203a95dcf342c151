/* Finds the CPUs that are near a GPU, through hwloc. */
#pragma once

#include "model/gpu.h"

struct topology;

/* Reads this machine, or the hwloc XML file if `xml` is not NULL. Returns NULL if it cannot. */
struct topology *topology_create(const char *xml);
void topology_destroy(struct topology *topology);

/*
 * Fills the GPU's near_cpus from its bus id. If hwloc does not know the GPU, the nearest CPUs are
 * those of `driver_mask`, which may be empty. `topology` may be NULL.
 */
void topology_place(const struct topology *topology, struct gpu *gpu, const cpu_set_t *driver_mask);
