/* Measures the host's memory and cores, and what each attempt uses of them, for auto leases. */
#pragma once

#include "sched/sched.h"

struct host_account {
    struct host view;
    cpu_set_t cpus;      /* The CPUs that auto jobs may use. */
    double idle_seconds; /* Their total idle time, from the kernel's counters. */
    double measured_at;
};

struct attempts;

/* Takes in the "host" member of a sample. */
void host_measure(struct attempts *attempts, const json_t *host);
