/* Resolves what a request asks of the GPUs, when it is submitted and when it is changed. */
#pragma once

#include "daemon/attempts/attempt.h"

#define AUTO_NOTICE "with --gpu-mem auto, a job may be restarted to make room"

/* What the submitter may use. */
struct gpu_scope {
    const struct machine *machine;
    const struct batch_spec *spec;
    const struct attempt *parent; /* The attempt whose lease the job divides, or NULL. */
    gpuset gpus;
    bool cpu_only; /* With --dask, no machine has a GPU. */
};

/* Returns how many GPUs each job gets. It may add a notice to the reply. */
int resolve_gpu_count(const struct gpu_scope *scope, const struct request *request, json_t *reply,
                      struct error *err);

/* Sets `devices` to the UUIDs that --devices leaves, if this machine is to apply that option. */
int resolve_devices(const struct gpu_scope *scope, const struct request *request, json_t **devices,
                    struct error *err);

/* Refuses the options that would make berth run the command of a `berth run` a second time. */
int check_foreground(const struct request *request, struct error *err);
