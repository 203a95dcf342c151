/*
 * The daemon's record of the machine, built from the probe's samples. A GPU is identified by its
 * UUID. It keeps its position here for the daemon's life, even if the driver renumbers it.
 */
#pragma once

#include "machine/foreign.h"
#include "model/scope.h"

enum driver_state { DRIVER_UNASKED, DRIVER_ABSENT, DRIVER_BROKEN, DRIVER_WORKING };

struct gpu_state {
    char problem[128]; /* Why the GPU is out of service, or empty. */
    int xid;           /* A hardware fault, which is kept until the user resumes the GPU. */
    bool exclusive, mps_server;
    uint64_t capacity; /* Bytes, or 0 if unknown. */
    int64_t used;      /* Bytes, or UNKNOWN. */
    int utilization;   /* A percentage, or UNKNOWN. */
    struct foreign_usage foreign;
};

struct machine {
    enum driver_state driver;
    struct error driver_problem;
    char driver_version[80];
    bool numbering_in_doubt; /* CUDA's indices may differ from NVML's, so jobs are given UUIDs. */

    int count;
    gpuset present; /* The GPUs that the driver lists and lets us use. */
    struct gpu gpus[MAX_GPUS];
    struct gpu_state states[MAX_GPUS];
};

/* A UUID that is new is added as an absent GPU, or left out if the table is full. */
gpuset machine_set_from_json(struct machine *machine, const json_t *uuids);
json_t *machine_set_to_json(const struct machine *machine, gpuset set);

/* Applies a sample. It leaves foreign usage alone, because that also depends on the ledgers. */
void machine_update(struct machine *machine, const json_t *sample);

/* Returns why a GPU is out of service, or NULL if it is in service. */
const char *machine_problem(const struct machine *machine, int g);

/* Returns the GPUs that a submitter could use. */
gpuset machine_scope(const struct machine *machine, const struct scope *scope);
