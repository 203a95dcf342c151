/* Declarations shared by the simulated NVML. */
#pragma once

#include "driver/nvml.h"
#include "sim/gpu_time.h"

struct nvmlDevice_st {
    struct unit unit;
};

/* Begins an NVML call. It takes the lock, and returns from the caller if `check` is an error. */
#define NVML_CALL(check)                                                                           \
    nvml_await_driver();                                                                           \
    SIM_STATE_LOCKED();                                                                            \
    nvmlReturn_t problem = (check);                                                                \
    if (problem)                                                                                   \
    return problem

/* Refreshes sim_state, and blocks while the `hang` setting is on. */
void nvml_await_driver(void);

nvmlReturn_t nvml_check(bool arguments_valid);

/* `query` is 0, or the kind of query that `unsupported=` can turn off. */
nvmlReturn_t nvml_check_device(nvmlDevice_t device, enum query query, bool arguments_valid);

nvmlDevice_t nvml_handle(struct unit unit);
const struct card *nvml_card(nvmlDevice_t device);
nvmlPciInfo_t nvml_pci_info(struct bus_id bus);
nvmlReturn_t nvml_copy_text(char *to, unsigned length, const char *text);

/* Returns whether this is a whole card in MIG mode. NVML needs privileges to read its memory. */
bool nvml_is_sliced(nvmlDevice_t device);

/* Checks a spec for `berth --simulate`. Returns -1 with a line in `message`. */
__attribute__((visibility("default"))) int berth_sim_check(const char *spec, char *message,
                                                           size_t size);
