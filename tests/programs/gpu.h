/* Helpers for the test programs. A call that fails prints a message and exits with status 1. */
#pragma once

#include <stdbool.h>

#include "driver/cuda.h"

#define MIB (UINT64_C(1) << 20)

/*
 * Gives the driver's function of that name. As in frameworks, libcuda.so.1 is opened on first use,
 * so a program runs without a driver until it needs one.
 */
#define CUDA(name) ((__typeof__(name) *)gpu_function(#name))
#define MUST(name, ...) gpu_must(CUDA(name)(__VA_ARGS__), #name)

void *gpu_function(const char *name);
void gpu_must(CUresult result, const char *what);

/* Makes the device's primary context current. */
void gpu_use(CUdevice device);

/* Keeps the GPU `percent` busy from `start` to `end`, or for longer if others hold it up. */
void gpu_work(double start, double end, int percent);

double now(void);
void sleep_until(double time);

/* Returns the text after "NAME=", or NULL if the argument has another name. */
const char *value_of(const char *argument, const char *name);

/* Reads a size such as "8G", "1.5G", "512M" or "64K", or a number of bytes. */
uint64_t parse_bytes(const char *text);
