/*
 * The daemon's picture of the machine, built from the probe's samples. A GPU is known by its UUID,
 * and keeps its position here for the daemon's life, however the driver renumbers it.
 */
#pragma once

#include "machine/foreign.h"
#include "model/scope.h"

enum driver_state { DRIVER_UNASKED, DRIVER_ABSENT, DRIVER_BROKEN, DRIVER_WORKING };

struct gpu_state {
    char problem[128]; /* why it is out of service, or empty */
    int xid;           /* a hardware fault, which stands until the user resumes the GPU */
    bool exclusive, mps_server;
    uint64_t capacity; /* 0 if unknown */
    int64_t used;      /* or UNKNOWN */
    int utilization;   /* or UNKNOWN */
    struct foreign_usage foreign;
};

struct machine {
    enum driver_state driver;
    struct error driver_problem;
    char driver_version[80];
    bool numbering_in_doubt; /* CUDA's indices may not be NVML's, so jobs are given UUIDs */

    int count;
    gpuset present; /* those that the driver lists, and lets us use */
    struct gpu gpus[MAX_GPUS];
    struct gpu_state states[MAX_GPUS];
};

/* The position of a UUID. One that is new gets a place, as a GPU that is absent; -1 if none is
 * left. */
int machine_position(struct machine *machine, const char *uuid);

gpuset machine_set_from_json(struct machine *machine, const json_t *uuids);
json_t *machine_set_to_json(const struct machine *machine, gpuset set);

/* Takes in a sample, all but the strangers: those need the ledgers too. */
void machine_update(struct machine *machine, const json_t *sample);

/* Why a GPU is out of service, or NULL if it is not. */
const char *machine_problem(const struct machine *machine, int g);

/* The GPUs that a submitter could use. */
gpuset machine_scope(const struct machine *machine, const struct scope *scope);

void machine_free(struct machine *machine);
