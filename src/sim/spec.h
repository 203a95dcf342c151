/* The simulated machine, as a spec such as "2x24G,1x80G,stranger=0:20G" describes it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define DRIVER_RESERVE (512 * MIB)
#define MPS_SERVER_SIZE (30 * MIB)
#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define MIN_SAMPLING_PERIOD (10 * MILLISECOND)
#define MAX_SAMPLING_PERIOD SECOND
#define TYPICAL_SHARING 0.9
#define MIN_SHARING 0.1
#define MAX_SHARING 100
#define MAX_NOISE_PERCENT 50
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum {
    MAX_CARDS = 64,
    MAX_SLICES = 7,
    MAX_LINKS = 18,
    MAX_XIDS = 64,
    MAX_CPUS = 1024,
    SWITCH = -1, /* the far end of a link to an NVSwitch */
    DRIVER_CUDA_VERSION = 13050,
};

/* Selects which pids appear in NVML's process lists. */
enum pids { PIDS_OWN, PIDS_HOST, PIDS_ONE };

enum query {
    QUERY_MEMORY = 1 << 0,
    QUERY_MEMORY2 = 1 << 1,
    QUERY_PROCESSES = 1 << 2,
    QUERY_UTILIZATION = 1 << 3,
    QUERY_AFFINITY = 1 << 4,
    QUERY_TOPOLOGY = 1 << 5,
};

struct uuid {
    char text[41];
};

struct bus_id {
    unsigned domain, bus, device;
};

struct card {
    struct uuid uuid;
    struct bus_id bus;
    uint64_t total;
    uint64_t foreign_bytes;
    int64_t linger; /* nanoseconds */
    int mode;       /* as NVML numbers compute modes */
    bool lost, denied, hidden;
    bool mps;       /* an MPS server runs on it */
    bool numa_node; /* the kernel manages its memory as a NUMA node */
    uint64_t stale; /* freed memory that the kernel still reports as used */
    int slice_count;
    uint64_t slices[MAX_SLICES];
    int link_count;
    int links[MAX_LINKS];
    bool has_cpus;
    uint8_t cpus[MAX_CPUS / 8];
    uint8_t ancestors[MAX_CARDS];
};

struct xid {
    int card;
    unsigned number;
};

struct spec {
    int card_count;
    int fastest;
    int init_error;
    unsigned unsupported; /* a set of enum query */
    bool hang;
    enum pids pids;
    unsigned capability_major, capability_minor;
    uint64_t context_size;
    double
        sharing; /* sharers take this many times the sum of their loads as long, if that is more */
    bool unfair; /* only the newest sharer is slowed */
    double noise_percent;
    int64_t sampling_period; /* of NVML's utilisation, in nanoseconds */
    int xid_count;
    struct xid xids[MAX_XIDS];
    struct card cards[MAX_CARDS];
};

/* A unit is a whole card or one MIG slice. Processes allocate memory on units. */
struct unit {
    int card;
    int slice; /* WHOLE, or the slice's index */
};

enum { WHOLE = -1 };

/* Returns -1 with a line in `message` that names the cause and the cure. */
int spec_parse(struct spec *spec, const char *text, char *message, size_t size);

struct uuid unit_uuid(const struct spec *spec, struct unit unit);
uint64_t unit_total(const struct spec *spec, struct unit unit);
void unit_name(const struct spec *spec, struct unit unit, char *name, size_t size);

/* A slice has no driver reserve. On a MIG card, the foreign process is on the first slice. */
uint64_t unit_reserve(struct unit unit);
uint64_t unit_foreign_bytes(const struct spec *spec, struct unit unit);
uint64_t unit_mps_server(const struct spec *spec, struct unit unit);

/* As on real cards, instance ids start above 0 and differ from slice indices. */
unsigned unit_gpu_instance(struct unit unit);
