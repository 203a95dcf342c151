/* Allocates each kind of GPU memory, in blocks of SELFTEST_BLOCK bytes. */
#pragma once

#include "selftest/job/routes.h"

struct block {
    CUdeviceptr address;
    CUarray array;
    CUgraphExec graph;
};

/* After a failure to take a block, `cuda->result` is the error, and nothing is held. */
struct kind {
    const char *name;
    int (*take)(struct cuda *cuda, CUdevice device, struct block *block, struct error *err);
    int (*release)(struct cuda *cuda, CUdevice device, struct block *block, struct error *err);
};

/* Finds "plain", "pitched", "managed", "arrays", "pools", "virtual" or "graphs", or gives NULL. */
const struct kind *kind_named(const char *name);
