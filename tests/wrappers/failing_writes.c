/*
 * Preloaded, this fails chosen writes under BERTH_HOME with ENOSPC, in every process that has it.
 * FAILING_WRITES names a file of three 64-bit counters: the writes so far, the first to fail, and
 * the first to succeed again.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(default)

static struct {
    atomic_llong count, first, end;
} * writes;

__attribute__((constructor)) static void map_counters(void)
{
    int fd = syscall(SYS_openat, AT_FDCWD, getenv("FAILING_WRITES"), O_RDWR);
    writes = mmap(NULL, sizeof *writes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (writes == MAP_FAILED)
        abort();
    close(fd);
}

static bool fails_at(const char *path)
{
    const char *home = getenv("BERTH_HOME");
    if (!writes || !home || strncmp(path, home, strlen(home)) != 0)
        return false;
    long long number = writes->count++;
    if (number < writes->first || number >= writes->end)
        return false;
    errno = ENOSPC;
    return true;
}

static bool fails_on(int fd)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && fails_at(path);
}

/* As on a real disk, what exists already needs no room. */
static bool fails_to_create(const char *path)
{
    return access(path, F_OK) < 0 && fails_at(path);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int open(const char *path, int flags, ...)
{
    va_list args;
    va_start(args, flags);
    mode_t mode = flags & O_CREAT ? va_arg(args, mode_t) : 0;
    va_end(args);
    return flags & O_CREAT && fails_to_create(path)
               ? -1
               : syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int mkdir(const char *path, mode_t mode)
{
    return fails_to_create(path) ? -1 : syscall(SYS_mkdirat, AT_FDCWD, path, mode);
}

ssize_t write(int fd, const void *bytes, size_t length)
{
    return fails_on(fd) ? -1 : syscall(SYS_write, fd, bytes, length);
}

ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset)
{
    return fails_on(fd) ? -1 : syscall(SYS_pwrite64, fd, bytes, length, offset);
}

int fdatasync(int fd)
{
    return fails_on(fd) ? -1 : syscall(SYS_fdatasync, fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* SQLite calls these by their other names. */
__typeof__(open64) open64 __attribute__((alias("open")));
__typeof__(pwrite64) pwrite64 __attribute__((alias("pwrite")));
