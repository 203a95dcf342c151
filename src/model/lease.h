/* A lease is a grant of GPUs, GPU memory and cores. A demand is a request for one, made exact. */
#pragma once

#include "base/record.h"
#include "model/gpu.h"

/* Strangers who hold less than this on a card, together, keep no job off it. */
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
    uint64_t bytes;  /* on each GPU; 0 unless it is a share or auto */
    cpu_set_t cores; /* those reserved for it alone */
    uint64_t host_mem;
};

struct demand {
    enum lease_kind kind;
    int gpus;
    double fraction; /* a share has this or bytes */
    uint64_t bytes;
    int cores;
    uint64_t host_mem;

    /* Where it may go: the submitter's scope, narrowed by --devices. */
    gpuset allowed_gpus;
    cpu_set_t allowed_cpus;
    int cpu_quota; /* at most the number of allowed CPUs */
    uint64_t host_mem_limit;
    bool mps_client; /* it will use the MPS server of a GPU that has one */
};
