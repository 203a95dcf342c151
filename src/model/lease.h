/* A lease is a grant of GPUs, GPU memory and cores. A demand says what lease a job needs. */
#pragma once

#include "base/record.h"
#include "model/gpu.h"

/* Foreign processes that together hold less than this on a GPU keep no job off it. */
#define FOREIGN_ALLOWANCE GIB

enum lease_kind { LEASE_CPU, LEASE_WHOLE, LEASE_SHARE, LEASE_AUTO };

extern const struct enum_names lease_kind_names;

static inline const char *lease_kind_name(enum lease_kind kind)
{
    return lease_kind_names.names[kind];
}

struct lease {
    enum lease_kind kind;
    gpuset gpus;
    uint64_t bytes;  /* The memory on each GPU. It is 0 unless the lease is a share or auto. */
    cpu_set_t cores; /* No other job is given these cores. */
    uint64_t host_mem;
};

struct demand {
    enum lease_kind kind;
    int gpus;
    double fraction; /* A share has either this or `bytes`. */
    uint64_t bytes;
    int cores;
    uint64_t host_mem;

    /* The job may use only these. They are the submitter's scope, narrowed by --devices. */
    gpuset allowed_gpus;
    cpu_set_t allowed_cpus;
    int cpu_quota; /* How many cores it may keep busy. It is at most the number of allowed CPUs. */
    uint64_t host_mem_limit;
    bool mps_client; /* The job will use a GPU's MPS server, if there is one. */
};
