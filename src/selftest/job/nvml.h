/* Queries NVML from inside a job. */
#pragma once

#include "base/json.h"

/* Adds "nvml_total" and "pids" for the job's GPU. It omits what NVML does not report. */
void describe_nvml(json_t *answer);
