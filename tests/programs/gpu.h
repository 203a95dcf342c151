/* Helpers for the test programs. A call that fails prints a message and exits with status 1. */
#pragma once

#include <stdbool.h>

#include "driver/cuda.h"

#define MIB (UINT64_C(1) << 20)
#define STEP_SECONDS 0.02

/*
 * Gives the driver's function of that name. As in frameworks, libcuda.so.1 is opened on first use,
 * so a program runs without a driver until it needs one.
 */
#define CUDA(name) ((__typeof__(name) *)gpu_function(#name))
#define MUST(name, ...) gpu_must(CUDA(name)(__VA_ARGS__), #name)

void *gpu_function(const char *name);
void *gpu_unguarded(const char *name); /* the driver's own, even under the guard */
void gpu_must(CUresult result, const char *what);

/* Makes the device's primary context current. */
void gpu_use(CUdevice device);

/*
 * Does one step of work that takes `seconds` alone, with one kernel for `percent` of that time.
 * `start` is when the step was due, and the result is when the next one is. Time spent waiting for
 * the GPU is lost, but a step that starts late because the host was slow sleeps less.
 */
double gpu_step(double start, double seconds, int percent);

/* Makes later steps launch their kernels past the guard. */
void gpu_hide_launches(void);

double now(void);
void sleep_until(double time);

/* Returns the text after "NAME=", or NULL if the argument has another name. */
const char *value_of(const char *argument, const char *name);

/* Reads a size such as "8G", "1.5G", "512M" or "64K", or a number of bytes. */
uint64_t parse_bytes(const char *text);
