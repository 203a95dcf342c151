/*
 * The self-test sends these requests to berth-selftest-job, on the socket that the variable below
 * names. Each request has one answer, which has an "error" if a driver call failed.
 *
 *   open                       makes a context
 *                              -> uuid, total, device_total, nvml_total, pids
 *   take {route, kind, most}   takes blocks until it has `most` bytes more, or is refused
 *                              -> bytes, refused
 *   free                       gives back all that it took
 *   die                        ends by SIGKILL, with no answer
 *
 * When the socket closes, the job destroys its context and exits.
 */
#pragma once

#include "base/units.h"

#define SELFTEST_SOCKET_VARIABLE "BERTH_SELFTEST_SOCKET"

/* This is a multiple of the driver's rounding: 2 MiB for most memory, and 32 MiB for pools. */
#define SELFTEST_BLOCK ((int64_t)(64 * MIB))
