/*
 * The scope is what the submitting process may use. It is sent with each submission, so a job never
 * depends on which process happened to start the daemon.
 */
#pragma once

#include "base/record.h"
#include "model/gpu.h"

/* A job's environment has its lease's token, and the NAME=VALUE defaults that berth added. */
#define LEASE_VARIABLE "BERTH_LEASE"
#define ADDED_VARIABLE "BERTH_ADDED"
#define GUARD_LIBRARY "libberth-guard.so"

/* Names the folder in which CUDA looks for an MPS control daemon. */
#define MPS_VARIABLE "CUDA_MPS_PIPE_DIRECTORY"
#define MPS_DEFAULT_FOLDER "/tmp/nvidia-mps"

struct scope {
    char *visible_devices; /* CUDA_VISIBLE_DEVICES, or NULL if it is unset. */
    bool by_bus;           /* CUDA_DEVICE_ORDER is PCI_BUS_ID. */
    bool in_slurm;
    char *slurm_step;       /* The id of its Slurm step, or NULL if it is in none. */
    bool finds_mps;         /* Its CUDA programs would find an MPS control daemon. */
    uint64_t denied_minors; /* Bit N is set if it may not open /dev/nvidiaN. */
    cpu_set_t cpus;
    int cpu_quota;
    uint64_t host_mem;
    char *lease; /* The token of the job that it runs inside, or NULL. */
    uint64_t namespaces;
};

extern const struct field scope_fields[];

json_t *scope_to_json(const struct scope *scope);
int scope_from_json(struct scope *scope, const json_t *json, struct error *err);
void scope_free(struct scope *scope);

/* Returns a hash of the calling process's mount, network, PID and user namespaces. */
uint64_t own_namespaces(void);
