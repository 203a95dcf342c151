/* Compares the GPUs that a process asks for in CUDA_VISIBLE_DEVICES with those of its lease. */
#pragma once

#include "ledger/ledger.h"

struct device_name {
    long index; /* -1 for a UUID */
    char text[LEDGER_UUID_SIZE + 16];
};

struct device_list {
    int count;
    struct device_name names[LEDGER_MAX_GPUS];
};

struct device_choice {
    struct device_list asked; /* every index, if the variable is unset */
    struct device_list given; /* CUDA's devices; given.names[i] replaces asked.names[i] */
};

/* Returns false if the process gets what it asks for. */
bool device_choice_is_overridden(struct device_choice *choice);
