/* Creates, maps and resets a ledger's file, and hands out its accounts and entries. */
#include "ledger/ledger_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Closes `fd`. The ledger keeps no descriptor open, because a job may close or reuse any. */
static struct ledger *map_file(const char *path, int fd)
{
    struct ledger *ledger = NULL;
    struct stat status;
    if (fd < 0)
        return NULL;
    if (fstat(fd, &status) < 0)
        goto out;
    if (status.st_size != sizeof(struct ledger_file)) {
        errno = EPROTO;
        goto out;
    }
    void *file = mmap(NULL, sizeof(struct ledger_file), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (file == MAP_FAILED)
        goto out;
    if (!(ledger = malloc(sizeof *ledger + strlen(path) + 1))) {
        munmap(file, sizeof(struct ledger_file));
        goto out;
    }
    *ledger = (struct ledger){.file = file, .device = status.st_dev, .inode = status.st_ino};
    memcpy(ledger->path, path, strlen(path) + 1);
out:
    close(fd);
    return ledger;
}

static void copy_terms(struct terms *to, const struct ledger_terms *from)
{
    to->mode = from->mode;
    to->limit = from->limit;
    to->ceiling = from->ceiling;
    to->fraction = from->fraction;
}

void ledger_reset(struct ledger *ledger, const struct ledger_terms *terms, size_t count)
{
    struct ledger_file *file = ledger->file;
    ledger->generation = ++file->generation;
    file->charged = false;
    memset(file->accounts, 0, sizeof file->accounts);
    memset(&file->extension, 0, sizeof file->extension);

    /* Entries in use stay allocated, because a leftover process may still write to its own. */
    struct entry *end = entries_end(file);
    while (end > file->entries && !end[-1].owner)
        end--;
    file->entry_count = end - file->entries;

    copy_terms(&file->default_terms, &(struct ledger_terms){.mode = LEDGER_ESCAPED});
    for (size_t i = 0; i < count; i++) {
        struct terms named;
        copy_terms(*terms[i].uuid ? &named : &file->default_terms, &terms[i]);
        struct account *account = *terms[i].uuid ? account_open(file, terms[i].uuid, &named) : NULL;
        if (account)
            account->context_size = terms[i].context_size;
    }
    file->magic = LEDGER_FILE_MAGIC;
}

struct ledger *ledger_create(const char *path)
{
    /* Truncating an old file would crash any process that still has it mapped. */
    if (unlink(path) < 0 && errno != ENOENT)
        return NULL;
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return NULL;

    /* Allocating the blocks now makes a full disk an error here, and not a SIGBUS in a job. */
    int problem = posix_fallocate(fd, 0, sizeof(struct ledger_file));
    if (problem) {
        close(fd);
        unlink(path);
        errno = problem;
        return NULL;
    }
    struct ledger *ledger = map_file(path, fd);
    if (ledger)
        ledger_reset(ledger, NULL, 0);
    return ledger;
}

struct ledger *ledger_open(const char *path)
{
    struct ledger *ledger = map_file(path, open(path, O_RDWR | O_CLOEXEC));
    if (!ledger)
        return NULL;
    if (ledger->file->magic != LEDGER_FILE_MAGIC) {
        ledger_close(ledger);
        errno = EPROTO;
        return NULL;
    }
    ledger->generation = ledger->file->generation;
    return ledger;
}

void ledger_close(struct ledger *ledger)
{
    if (!ledger)
        return;
    int saved = errno;
    munmap(ledger->file, sizeof(struct ledger_file));
    free(ledger);
    errno = saved;
}

void account_raise_peaks(struct ledger_file *file, struct account *account, uint64_t used)
{
    raise_to(&account->peak, used);
    if (account->terms.mode != LEDGER_ELASTIC)
        return;
    struct need_record *need = &file->extension.need;
    uint64_t block = need->block_size;
    if (block)
        raise_to(&need->peak_with_block, used);
    raise_to(&need->peak, less_or_zero(used, block));
    raise_to(&need->recent_peak, less_or_zero(used, block));
}

/* This is a case-insensitive FNV-1a hash that is never 0. */
static uint64_t uuid_key(const char *uuid)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = strnlen(uuid, strlen("GPU-")); i < LEDGER_UUID_SIZE - 1 && uuid[i]; i++)
        hash = (hash ^ (uuid[i] | 0x20)) * UINT64_C(0x100000001b3);
    return hash | UINT64_C(1) << 63;
}

struct account *account_find(struct ledger_file *file, const char *uuid)
{
    uint64_t key = uuid_key(uuid);
    for (int i = 0; i < LEDGER_MAX_GPUS; i++)
        if (file->accounts[i].key == key && file->accounts[i].ready)
            return &file->accounts[i];
    return NULL;
}

struct account *account_open(struct ledger_file *file, const char *uuid, const struct terms *terms)
{
    uint64_t key = uuid_key(uuid);
    for (int i = 0; i < LEDGER_MAX_GPUS; i++) {
        struct account *account = &file->accounts[i];
        uint64_t found = 0;
        if (!atomic_compare_exchange_strong(&account->key, &found, key) && found != key)
            continue;
        /* The process that took the key may be dead, so write the same values and do not wait. */
        if (!account->ready) {
            memcpy(account->uuid, uuid, strnlen(uuid, LEDGER_UUID_SIZE - 1));
            account->terms.mode = terms->mode;
            account->terms.ceiling = terms->ceiling;
            account->terms.fraction = terms->fraction;
            raise_to(&account->terms.limit, terms->limit);
            account->ready = true;
        }
        return account;
    }
    return NULL;
}

/* Returns -1 if the path now names another file, since the locks are on the mapped one. */
static int reopen(const struct ledger *ledger)
{
    struct stat status;
    int fd = open(ledger->path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_dev == ledger->device &&
                   status.st_ino == ledger->inode))
        return fd;
    close(fd);
    return -1;
}

/*
 * Locks a byte of the file and returns its offset, or 0 on failure. Only a mapping keeps the locked
 * file open. Exit, exec and SIGKILL therefore release the lock, a forked child does not inherit it,
 * and the program cannot lose it by calling close().
 */
static uint32_t take_lock(struct ledger *ledger)
{
    int fd = reopen(ledger);
    if (fd < 0)
        return 0;
    uint32_t lock_id = ++ledger->file->last_lock_id;
    struct flock byte = {.l_type = F_WRLCK, .l_start = lock_id, .l_len = 1};
    void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED || madvise(page, 1, MADV_DONTFORK) || fcntl(fd, F_OFD_SETLK, &byte))
        lock_id = 0;
    close(fd);
    return lock_id;
}

struct entry *entry_claim(struct ledger *ledger, uint32_t tag)
{
    struct ledger_file *file = ledger->file;
    uint64_t lock_id = (uint64_t)take_lock(ledger) << 32;
    for (uint32_t i = 0; lock_id && i < MAX_ENTRIES; i++) {
        struct entry *entry = &file->entries[i];
        if (entry->owner || !atomic_compare_exchange_strong(&entry->owner, &(uint64_t){0}, lock_id))
            continue;
        for (uint32_t count = file->entry_count; count <= i;)
            atomic_compare_exchange_weak(&file->entry_count, &count, i + 1);
        entry->allocated = entry->overhead = entry->waiting = entry->saved_activity = 0;
        entry->contexts = entry->stalled = entry->managed_mib = 0;
        entry->activity = CALL_DONE;
        entry->pid = getpid();
        entry->owner = lock_id | tag;
        return entry;
    }
    return NULL;
}

COLD void entries_reap(struct ledger *ledger)
{
    int fd = -1;
    bool freed = false;
    for (struct entry *entry = ledger->file->entries; entry < entries_end(ledger->file); entry++) {
        uint64_t owner = entry->owner;
        if (!owner)
            continue;
        if (fd < 0 && (fd = reopen(ledger)) < 0)
            return;
        /* Lock ids are never reused, so a late exchange cannot free a live process's entry. */
        struct flock byte = {.l_type = F_RDLCK, .l_start = owner >> 32, .l_len = 1};
        if (fcntl(fd, F_OFD_GETLK, &byte) == 0 && byte.l_type == F_UNLCK)
            freed |= atomic_compare_exchange_strong(&entry->owner, &owner, 0);
    }
    if (fd >= 0)
        close(fd);
    if (freed)
        ledger_file_wake(ledger->file);
}

void ledger_file_sleep(struct ledger_file *file, uint32_t seen, int milliseconds)
{
    struct timespec timeout = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    syscall(SYS_futex, &file->wakeups, FUTEX_WAIT, seen, &timeout);
}

/* `has_sleepers` is a flag because a count would stay wrong after a sleeper was killed. */
void ledger_file_wake(struct ledger_file *file)
{
    if (!file->has_sleepers || !atomic_exchange(&file->has_sleepers, false))
        return;
    file->wakeups++;
    syscall(SYS_futex, &file->wakeups, FUTEX_WAKE, INT_MAX);
}
