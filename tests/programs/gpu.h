/* What the test programs share. Any call that fails ends the program with a message and status 1.
 */
#pragma once

#include <stdbool.h>

#include "driver/cuda.h"

#define MIB (UINT64_C(1) << 20)

/*
 * The driver's function of that name. libcuda.so.1 is opened at first use, as frameworks open it,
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

/* What follows "NAME=", or NULL if the argument has another name. */
const char *value_of(const char *argument, const char *name);

/* "8G", "1.5G", "512M", "64K", or bytes. */
uint64_t parse_bytes(const char *text);
