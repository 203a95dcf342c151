/* Reads the limits of control groups, in version 1, version 2 or both at once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The tightest limits of the calling process's cgroups. */
struct cgroup_limits {
    double cpus;     /* INFINITY if there is no limit. */
    uint64_t memory; /* UINT64_MAX if there is no limit. */
    /* The memory in use under that limit, without inactive file cache. It is 0 unless `with_use`.
     */
    uint64_t memory_used;
};

/* `root` is put before every path, and is "" outside tests. */
struct cgroup_limits cgroup_limits_read(const char *root, bool with_use);
