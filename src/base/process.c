#include "base/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"

/* Headers before Linux 5.3 lack these. The numbers are the same on every supported architecture. */
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* The fields of /proc/PID/stat that we read, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_SESSION = 6,
    STAT_TIMES = 14,
    STAT_THREADS = 20,
    STAT_BIRTH = 22,
    STAT_RSS = 24
};

int process_read(pid_t pid, struct process *process)
{
    char path[64], line[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    if (read_short_file(path, line, sizeof line) < 0)
        return -1;
    char *name = strchr(line, '('), *next = strrchr(line, ')');
    if (!name || !next || strlen(next) < 4)
        return -1;
    char state = next[2];
    *next = '\0';
    next += 3;
    long long fields[STAT_RSS + 1];
    for (int i = STAT_PARENT; i <= STAT_RSS; i++)
        fields[i] = strtoll(next, &next, 10);
    const long long *times = &fields[STAT_TIMES];
    *process = (struct process){
        .pid = pid,
        .parent = fields[STAT_PARENT],
        .session = fields[STAT_SESSION],
        .birth = fields[STAT_BIRTH],
        /* A process whose main thread has exited shows as a zombie while its other threads run. */
        .zombie = (state == 'Z' || state == 'X') && fields[STAT_THREADS] <= 1,
        .stopped = state == 'T',
        .cpu_seconds = (double)(times[0] + times[1] + times[2] + times[3]) / sysconf(_SC_CLK_TCK),
        .rss = fields[STAT_RSS] * sysconf(_SC_PAGESIZE),
    };
    copy_text(process->name, sizeof process->name, name + 1);
    return 0;
}

/* Whether a process certainly does not descend from `ancestor`. `known` has earlier answers. */
static bool is_unrelated(pid_t pid, pid_t ancestor, struct map *known)
{
    static char yes, unsure;
    struct process process;
    if (pid > 0 && !map_get(known, pid)) {
        map_put(known, pid, &unsure);
        if (pid != ancestor && process_read(pid, &process) == 0 &&
            is_unrelated(process.parent, ancestor, known))
            map_put(known, pid, &yes);
    }
    return pid == 0 || map_get(known, pid) == &yes;
}

/*
 * A descendant is in the ancestor's session, or in one that another descendant has begun. Asking
 * for a session costs far less than reading /proc.
 */
struct process *process_list_near(pid_t ancestor, size_t *count)
{
    struct process *all = NULL, process;
    struct map known = {0};
    pid_t own_session = ancestor ? getsid(ancestor) : -1;
    *count = 0;
    DIR *folder = opendir("/proc");
    if (!folder)
        return NULL;
    for (struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = strtol(entry->d_name, NULL, 10);
        pid_t session = pid > 0 && own_session >= 0 ? getsid(pid) : -1;
        if (session >= 0 && session != own_session && is_unrelated(session, ancestor, &known))
            continue;
        if (pid > 0 && process_read(pid, &process) == 0)
            APPEND(all, *count) = process;
    }
    closedir(folder);
    map_free(&known);
    return all;
}

struct process *process_list(size_t *count)
{
    return process_list_near(0, count);
}

bool process_is_alive(pid_t pid, uint64_t birth)
{
    struct process process;
    return process_read(pid, &process) == 0 && process.birth == birth && !process.zombie;
}

void process_signal(const struct process *process, int signal)
{
    /* A pidfd pins the process between the check and the signal. Linux has had them since 5.3. */
    int pinned = syscall(SYS_pidfd_open, process->pid, 0);
    if (process_is_alive(process->pid, process->birth)) {
        if (pinned >= 0)
            syscall(SYS_pidfd_send_signal, pinned, signal, NULL, 0);
        else
            kill(process->pid, signal);
    }
    close_fd(&pinned);
}

bool process_has_variable(pid_t pid, const char *entry)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    struct buffer env = {0};
    read_file(path, 16 * MIB, &env, NULL);
    bool found = false;
    for (size_t at = 0; !found && at < env.length; at += strlen(env.data + at) + 1)
        found = streq(env.data + at, entry);
    buffer_free(&env);
    return found;
}

const char *boot_id(void)
{
    static char id[40];
    if (!*id)
        read_short_file("/proc/sys/kernel/random/boot_id", id, sizeof id);
    return id;
}

pid_t spawn_helper(char *const argv[], char *const env[], int stderr_fd, const int *fds,
                   size_t fd_count, struct error *err)
{
    /* The sources are copied above the targets, so that no dup2() overwrites a later source. */
    int *sources = xcalloc(fd_count + 1, sizeof *sources);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int target = 0; target <= STDERR_FILENO; target++)
        posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
    for (size_t i = 0; i <= fd_count; i++) {
        sources[i] = fcntl(i ? fds[i - 1] : stderr_fd, F_DUPFD_CLOEXEC, 3 + (int)fd_count);
        if (sources[i] >= 0)
            posix_spawn_file_actions_adddup2(&actions, sources[i], STDERR_FILENO + i);
    }

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    pid_t pid;
    int problem = posix_spawn(&pid, argv[0], &actions, &attributes, argv, env);

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    for (size_t i = 0; i <= fd_count; i++)
        close_fd(&sources[i]);
    free(sources);
    errno = problem;
    return problem ? fail_errno(err, "cannot start %s", argv[0]) : pid;
}

int run_helper(char *const argv[], char *const env[], size_t limit, struct buffer *out,
               struct error *err)
{
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    pid_t pid = spawn_helper(argv, env, -1, &ends[1], 1, err);
    close(ends[1]);
    int result = pid < 0 ? -1 : read_all(ends[0], argv[0], limit, out, err);
    close(ends[0]);
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return result < 0 ? -1 : status;
}

void close_from(int first)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        int fd = strtol(entry->d_name, NULL, 10);
        if (fd >= first && fd != dirfd(folder))
            close(fd);
    }
    closedir(folder);
}

uint64_t unique_bits(void)
{
    uint64_t bits;
    if (syscall(SYS_getrandom, &bits, sizeof bits, 0) == sizeof bits)
        return bits;
    double seed[] = {clock_wall(), getpid()};
    return hash_bytes(HASH_SEED, seed, sizeof seed);
}
