/* Processes: what /proc says of them, how to signal one safely, and how to start a helper. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct process {
    pid_t pid, parent, session;
    uint64_t birth; /* clock ticks after boot; with the pid, it names one process for that boot */
    bool zombie;    /* it has ended, and holds nothing but its pid */
    double cpu_seconds; /* its own, and those of the children that it has reaped */
    uint64_t rss;
    char name[16];
};

/* Returns -1 if there is no such process. */
int process_read(pid_t pid, struct process *process);

/* Every process that we can see, by rising pid. The caller frees the array. */
struct process *process_list(size_t *count);

bool process_is_alive(pid_t pid, uint64_t birth);

/* Does nothing if the pid has passed to another process. */
void process_signal(const struct process *process, int signal);

/* Whether the process started with this NAME=VALUE in its environment. */
bool process_has_variable(pid_t pid, const char *entry);

/* Changes at every boot. */
const char *boot_id(void);

/*
 * Starts one of berth's own programs in a new session, with default signals, the descriptors `fds`
 * as 3, 4, ..., /dev/null as 0 and 1, and `stderr_fd` as 2 (or /dev/null, for -1).
 */
pid_t spawn_helper(char *const argv[], char *const env[], int stderr_fd, const int *fds,
                   size_t fd_count, struct error *err);

/* Closes every descriptor from `first` up. */
void close_from(int first);

/* For names that must not collide. Not for secrets. */
uint64_t unique_bits(void);
