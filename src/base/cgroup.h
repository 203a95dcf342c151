/* Control groups, in either version or both at once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The limits that the calling process's cgroups set, and what is in use under the tightest. */
struct cgroup_limits {
    double cpus;          /* INFINITY for none */
    uint64_t memory;      /* UINT64_MAX for none */
    uint64_t memory_used; /* less the file cache that can be dropped; read only if asked for */
};

/* `root` is put before every path, and is "" outside tests. */
struct cgroup_limits cgroup_limits_read(const char *root, bool with_use);
