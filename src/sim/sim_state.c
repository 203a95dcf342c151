/*
 * The shared state is a mapped file that is valid when it is all zeros. No process waits for a lock
 * on it, so a stopped or killed process blocks no other.
 */
#include "sim/sim_state.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MAX_FAULTS_SIZE = 16384 };

struct holding {
    /* The high half is a lock id, and the low half is the unit's number plus 1. 0 means free. */
    _Atomic uint64_t owner;
    _Atomic uint64_t bytes;
    _Atomic int64_t found_dead;
    _Atomic pid_t pid;
    _Atomic uint32_t kind;
};

static struct shared_file {
    _Atomic uint32_t last_lock_id;
    _Atomic uint32_t holding_count;
    struct holding holdings[MAX_HOLDINGS];
} * shared;

struct spec sim_state;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static char *base_spec, *shared_folder;
static char state_path[PATH_MAX], faults_path[PATH_MAX];

int sim_state_lock(void)
{
    return pthread_mutex_lock(&lock);
}

void sim_state_unlock(const int *unused)
{
    (void)unused;
    pthread_mutex_unlock(&lock);
}

static void reset_lock(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

/* This runs at load time, because a real driver survives a program clearing its environment. */
__attribute__((constructor)) static void read_environment(void)
{
    const char *spec = getenv("BERTH_SIMULATE"), *folder = getenv("BERTH_SIM_DIR");
    pthread_atfork(NULL, NULL, reset_lock);
    if (!spec || !folder)
        return;
    shared_folder = strdup(folder);
    base_spec = shared_folder ? strdup(spec) : NULL;
    snprintf(state_path, sizeof state_path, "%s/state", folder);
    snprintf(faults_path, sizeof faults_path, "%s/faults", folder);
}

static bool print_error(const char *what, const char *why)
{
    fprintf(stderr, "berth: simulated driver: %s: %s\n", what, why);
    return false;
}

/* The file never shrinks, because a process of another release may have mapped more of it. */
void *sim_state_map(const char *name, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", shared_folder, name);
    struct stat status;
    void *mapped = MAP_FAILED;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && fstat(fd, &status) == 0 &&
        ((size_t)status.st_size >= size || ftruncate(fd, size) == 0))
        mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        print_error(path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return mapped == MAP_FAILED ? NULL : mapped;
}

bool sim_state_open(void)
{
    char message[400];
    if (!shared) {
        if (!base_spec)
            return print_error("no machine", "set BERTH_SIMULATE and BERTH_SIM_DIR");
        if (spec_parse(&sim_state, base_spec, message, sizeof message) < 0)
            return print_error("BERTH_SIMULATE", message);
        if (!(shared = sim_state_map("state", sizeof *shared)))
            return false;
    }
    sim_state_refresh();
    return true;
}

void sim_state_refresh(void)
{
    static char applied[MAX_FAULTS_SIZE], faults[MAX_FAULTS_SIZE];
    ssize_t length = 0;
    int fd = open(faults_path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        length = read(fd, faults, sizeof faults - 1);
        close(fd);
    }
    length = MAX(length, 0);
    faults[length] = '\0';
    if (strcmp(faults, applied) == 0)
        return;

    char *text, message[400];
    if (asprintf(&text, "%s,%s", base_spec, faults) < 0)
        return;
    memcpy(applied, faults, length + 1);
    if (spec_parse(&sim_state, text, message, sizeof message) < 0) {
        print_error(faults_path, message);
        spec_parse(&sim_state, base_spec, message, sizeof message);
    }
    free(text);
}

int64_t monotonic_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

void sleep_until(int64_t time)
{
    struct timespec until = {time / SECOND, time % SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

uint32_t unit_number(struct unit unit)
{
    return unit.card * (MAX_SLICES + 1) + unit.slice + 1;
}

static struct unit holding_unit(uint64_t owner)
{
    uint32_t number = (uint32_t)owner - 1;
    return (struct unit){number / (MAX_SLICES + 1), (int)(number % (MAX_SLICES + 1)) - 1};
}

static bool is_on(uint64_t owner, struct unit unit)
{
    return (uint32_t)owner == unit_number(unit) + 1;
}

/*
 * A process counts as alive while the byte at its lock id is locked. Only a mapping keeps the lock.
 * Exit and exec therefore release it, a forked child does not inherit it, and closing descriptors
 * does not affect it.
 */
static uint32_t take_lock(void)
{
    uint32_t lock_id = ++shared->last_lock_id;
    struct flock byte = {.l_type = F_WRLCK, .l_start = lock_id, .l_len = 1};
    int fd = open(state_path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return 0;
    void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED || madvise(page, 1, MADV_DONTFORK) || fcntl(fd, F_OFD_SETLK, &byte))
        lock_id = 0;
    close(fd);
    return lock_id;
}

/* Finds the processes that have ended, and frees their holdings after the card's linger time. */
static void reap(void)
{
    int fd = shared->holding_count ? open(state_path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    int64_t now = monotonic_now();
    for (uint32_t i = 0; i < shared->holding_count; i++) {
        struct holding *holding = &shared->holdings[i];
        uint64_t owner = holding->owner;
        struct flock byte = {.l_type = F_RDLCK, .l_start = owner >> 32, .l_len = 1};
        if (!owner || fcntl(fd, F_OFD_GETLK, &byte) < 0 || byte.l_type != F_UNLCK)
            continue;
        int64_t linger = (uint32_t)owner ? sim_state.cards[holding_unit(owner).card].linger : 0;
        if (linger && holding->owner == owner)
            atomic_compare_exchange_strong(&holding->found_dead, &(int64_t){0}, now);
        if (!linger || now >= holding->found_dead + linger)
            atomic_compare_exchange_strong(&holding->owner, &owner, 0);
    }
    close(fd);
}

struct holding *holding_open(struct unit unit, enum holding_kind kind)
{
    uint64_t lock_id = (uint64_t)take_lock() << 32;
    reap();
    for (uint32_t i = 0; lock_id && i < MAX_HOLDINGS; i++) {
        struct holding *holding = &shared->holdings[i];
        if (!atomic_compare_exchange_strong(&holding->owner, &(uint64_t){0}, lock_id))
            continue;
        for (uint32_t count = shared->holding_count; count <= i;)
            atomic_compare_exchange_weak(&shared->holding_count, &count, i + 1);
        holding->bytes = 0;
        holding->found_dead = 0;
        holding->pid = getpid();
        holding->kind = kind;
        holding->owner = lock_id | (unit_number(unit) + 1);
        return holding;
    }
    return NULL;
}

static uint64_t held_on(struct unit unit, bool managed)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < shared->holding_count; i++) {
        const struct holding *holding = &shared->holdings[i];
        if (is_on(holding->owner, unit) && (holding->kind == HOLDING_MANAGED) == managed)
            bytes += holding->bytes;
    }
    return bytes;
}

/* The result is negative while racing allocations overshoot, or after a foreign process grows. */
static int64_t room_on(struct unit unit)
{
    return unit_total(&sim_state, unit) - unit_reserve(unit) -
           unit_foreign_bytes(&sim_state, unit) - unit_mps_server(&sim_state, unit) -
           held_on(unit, false);
}

static bool has_room(struct unit unit, uint64_t bytes)
{
    int64_t room = room_on(unit);
    return room >= 0 && (uint64_t)room >= bytes;
}

bool holding_grow(struct holding *holding, uint64_t bytes)
{
    struct unit unit = holding_unit(holding->owner);
    if (holding->kind == HOLDING_MANAGED) {
        holding->bytes += bytes;
        return true;
    }
    if (!has_room(unit, bytes))
        reap();
    while (has_room(unit, bytes)) {
        holding->bytes += bytes;
        if (has_room(unit, 0))
            return true;
        holding->bytes -= bytes; /* another process took the same memory, so check again */
    }
    return false;
}

void holding_shrink(struct holding *holding, uint64_t bytes)
{
    holding->bytes -= bytes;
}

size_t unit_holders(struct unit unit, enum holding_kind kind, struct holder holders[MAX_HOLDINGS])
{
    size_t count = 0;
    reap();
    for (uint32_t i = 0; i < shared->holding_count; i++) {
        struct holding *holding = &shared->holdings[i];
        if (is_on(holding->owner, unit) && holding->kind == kind && holding->bytes &&
            !holding->found_dead)
            holders[count++] = (struct holder){holding->pid, holding->bytes};
    }
    return count;
}

uint64_t unit_free(struct unit unit)
{
    reap();
    int64_t room = room_on(unit) - held_on(unit, true);
    return MAX(room, 0);
}
