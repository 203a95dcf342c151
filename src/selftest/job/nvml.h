/* What NVML says inside a job. */
#pragma once

#include "base/json.h"

/* Adds "nvml_total" and "pids" for the job's GPU, or leaves out what NVML will not tell. */
void describe_nvml(json_t *answer);
