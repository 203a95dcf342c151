#include "machine/topology.h"

#include <hwloc/glibc-sched.h>

#include "base/alloc.h"

struct topology {
    hwloc_topology_t hwloc;
    struct hwloc_distances_s *latencies; /* Between NUMA nodes. It may be NULL. */
};

struct topology *topology_create(const char *xml)
{
    hwloc_topology_t hwloc;
    if (hwloc_topology_init(&hwloc) < 0)
        return NULL;
    /* Each job has its own allowed CPUs, so the probe's must not hide any. */
    hwloc_topology_set_flags(hwloc, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_type_filter(hwloc, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if ((xml && hwloc_topology_set_xml(hwloc, xml) < 0) || hwloc_topology_load(hwloc) < 0) {
        hwloc_topology_destroy(hwloc);
        return NULL;
    }
    struct topology *topology = xcalloc(1, sizeof *topology);
    topology->hwloc = hwloc;
    hwloc_distances_get_by_type(hwloc, HWLOC_OBJ_NUMANODE, &(unsigned){1}, &topology->latencies,
                                HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
    return topology;
}

void topology_destroy(struct topology *topology)
{
    if (!topology)
        return;
    if (topology->latencies)
        hwloc_distances_release(topology->hwloc, topology->latencies);
    hwloc_topology_destroy(topology->hwloc);
    free(topology);
}

static bool overlaps(const cpu_set_t *set, hwloc_const_cpuset_t cpus)
{
    cpuset_each (cpu, set)
        if (hwloc_bitmap_isset(cpus, cpu))
            return true;
    return false;
}

/* Returns the least latency from any NUMA node of `home` to node `to`. */
static hwloc_uint64_t latency(const struct hwloc_distances_s *latencies, const cpu_set_t *home,
                              unsigned to)
{
    hwloc_uint64_t least = UINT64_MAX;
    for (unsigned from = 0; from < latencies->nbobjs; from++)
        if (overlaps(home, latencies->objs[from]->cpuset))
            least = MIN(least, latencies->values[from * latencies->nbobjs + to]);
    return least;
}

/* Each further set holds the CPUs of the nearest NUMA nodes that no earlier set covers. */
static void add_farther_cpus(const struct topology *topology, struct gpu *gpu)
{
    const struct hwloc_distances_s *latencies = topology->latencies;
    cpu_set_t covered = gpu->near_cpus[0];
    for (int level = 1; level < CPU_DISTANCES; level++) {
        hwloc_uint64_t nearest = UINT64_MAX;
        for (unsigned node = 0; node < latencies->nbobjs; node++) {
            cpu_set_t cpus;
            hwloc_cpuset_to_glibc_sched_affinity(topology->hwloc, latencies->objs[node]->cpuset,
                                                 &cpus, sizeof cpus);
            cpus = cpuset_without(&cpus, &covered);
            hwloc_uint64_t distance = latency(latencies, &gpu->near_cpus[0], node);
            if (CPU_COUNT(&cpus) == 0 || distance > nearest)
                continue;
            if (distance < nearest)
                CPU_ZERO(&gpu->near_cpus[level]);
            nearest = distance;
            CPU_OR(&gpu->near_cpus[level], &gpu->near_cpus[level], &cpus);
        }
        CPU_OR(&covered, &covered, &gpu->near_cpus[level]);
    }
}

void topology_place(const struct topology *topology, struct gpu *gpu, const cpu_set_t *driver_mask)
{
    memset(gpu->near_cpus, 0, sizeof gpu->near_cpus);
    gpu->near_cpus[0] = *driver_mask;
    if (!topology)
        return;
    hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(topology->hwloc, gpu->bus);
    if (device) {
        hwloc_obj_t near = hwloc_get_non_io_ancestor_obj(topology->hwloc, device);
        hwloc_obj_t socket =
            hwloc_get_ancestor_obj_by_type(topology->hwloc, HWLOC_OBJ_PACKAGE, near);
        hwloc_cpuset_to_glibc_sched_affinity(topology->hwloc, (socket ? socket : near)->cpuset,
                                             &gpu->near_cpus[0], sizeof gpu->near_cpus[0]);
    }
    if (topology->latencies && CPU_COUNT(&gpu->near_cpus[0]) > 0)
        add_farther_cpus(topology, gpu);
}
