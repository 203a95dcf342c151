/* Reads processes from /proc, signals them safely, and starts berth's helper programs. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

struct process {
    pid_t pid, parent, session;
    /* The start time, in clock ticks after boot. It and the pid identify a process in one boot. */
    uint64_t birth;
    bool zombie;        /* It has ended, and holds nothing but its pid. */
    bool stopped;       /* A signal has stopped it. */
    double cpu_seconds; /* This includes the children that it has reaped. */
    uint64_t rss;
    char name[16];
};

/* Returns -1 if there is no such process. */
int process_read(pid_t pid, struct process *process);

/* Returns every visible process, sorted by pid. The caller frees the array. */
struct process *process_list(size_t *count);

/*
 * Does the same, but leaves out most of those that do not descend from `ancestor`, which makes it
 * quicker. The ancestor must be a subreaper, or 0 for every process.
 */
struct process *process_list_near(pid_t ancestor, size_t *count);

bool process_is_alive(pid_t pid, uint64_t birth);

/* Does nothing if the pid now belongs to another process. */
void process_signal(const struct process *process, int signal);

/* Returns whether the process started with this NAME=VALUE in its environment. */
bool process_has_variable(pid_t pid, const char *entry);

/* Returns an id that changes at every boot. */
const char *boot_id(void);

/*
 * Starts one of berth's own programs in a new session, with default signals, the descriptors `fds`
 * as 3, 4, ..., /dev/null as 0 and 1, and `stderr_fd` as 2 (or /dev/null, for -1).
 */
pid_t spawn_helper(char *const argv[], char *const env[], int stderr_fd, const int *fds,
                   size_t fd_count, struct error *err);

/*
 * Runs a helper, and reads what it writes to descriptor 3 as read_all() does. Returns the helper's
 * wait status, or -1 if it could not be started or read.
 */
int run_helper(char *const argv[], char *const env[], size_t limit, struct buffer *out,
               struct error *err);

/* Closes every descriptor from `first` up. */
void close_from(int first);

/* Returns bits for names that must not collide. They are not safe for secrets. */
uint64_t unique_bits(void);
