#include "keeper/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/files.h"
#include "base/process.h"
#include "ledger/ledger.h"

enum { NAME_RANDOM_DIGITS = 8 };

char *keeper_file_path(const struct home *home, const char *name, enum keeper_file file)
{
    static const char *const suffixes[] = {[KEEPER_SOCKET] = ".socket",
                                           [KEEPER_LEDGER] = ".ledger",
                                           [KEEPER_GROW_FIFO] = ".ledger" LEDGER_GROW_FIFO_SUFFIX};
    /* A journal must outlast a reboot, which the runtime folder may not. */
    return file == KEEPER_JOURNAL ? xasprintf("%s/journals/%s", home->store, name)
                                  : xasprintf("%s/%s%s", home->runtime, name, suffixes[file]);
}

int keeper_files_create(struct keeper_files *files, const struct home *home, struct error *err)
{
    *files = (struct keeper_files){.listener = -1, .journal = -1};
    snprintf(files->name, sizeof files->name, "%08" PRIx64 "%x", unique_bits() >> 32, getpid());
    char *socket = keeper_file_path(home, files->name, KEEPER_SOCKET);
    char *journal = keeper_file_path(home, files->name, KEEPER_JOURNAL);
    /* The socket is created first and removed last, so a daemon can find any leftovers by it. */
    if ((files->listener = socket_listen(socket, err)) >= 0 &&
        (files->journal = create_file(journal, O_EXCL, err)) < 0) {
        close_fd(&files->listener);
        unlink(socket);
    }
    free(socket);
    free(journal);
    return files->journal < 0 ? -1 : 0;
}

void keeper_files_close(struct keeper_files *files)
{
    close_fd(&files->listener);
    close_fd(&files->journal);
}

bool keeper_files_are_wanted(const struct keeper_files *files)
{
    struct stat info;
    return fstat(files->journal, &info) < 0 || info.st_nlink > 0;
}

bool keeper_files_restore_socket(const struct keeper_files *files)
{
    struct sockaddr_un address = {0};
    socklen_t size = sizeof address;
    if (getsockname(files->listener, (struct sockaddr *)&address, &size) < 0 ||
        access(address.sun_path, F_OK) == 0 || !keeper_files_are_wanted(files))
        return false;
    char *folder = xstrdup(address.sun_path);
    int fd =
        make_private_folder(dirname(folder), NULL) < 0 ? -1 : socket_listen(address.sun_path, NULL);
    bool restored = fd >= 0 && dup3(fd, files->listener, O_CLOEXEC) >= 0;
    close_fd(&fd);
    free(folder);
    return restored;
}

void keeper_files_remove(const struct home *home, const char *name)
{
    for (int file = KEEPER_GROW_FIFO; file >= KEEPER_SOCKET; file--) {
        char *path = keeper_file_path(home, name, file);
        unlink(path);
        free(path);
    }
}

bool keeper_files_are_stale(const struct home *home, const char *name)
{
    char *path = keeper_file_path(home, name, KEEPER_SOCKET);
    int fd = socket_connect(path, SOCK_NONBLOCK, NULL);
    bool listening = fd >= 0 || errno == EAGAIN;
    close_fd(&fd);
    free(path);
    /* The name ends with its creator's pid. That process may not have called listen() yet. */
    struct process creator;
    return !listening && (strlen(name) <= NAME_RANDOM_DIGITS ||
                          process_read(strtol(name + NAME_RANDOM_DIGITS, NULL, 16), &creator) < 0 ||
                          creator.zombie);
}

const struct field start_record_fields[] = {
    FIELD(start_record, token, TEXT, REQUIRED),
    FIELD(start_record, leader, INT, OPTIONAL),
    FIELD(start_record, birth, UINT64, OPTIONAL),
    {NULL},
};

int journal_write(int journal, const struct field *fields, const void *record)
{
    if (journal < 0)
        return 0;
    /* Only the first line is read. Writing over the old one needs no new block on a full disk. */
    json_t *json = record_encode(fields, record, NULL);
    struct buffer line = {0};
    json_write(&line, json);
    json_decref(json);
    buffer_add_char(&line, '\n');
    /* A longer one gets its blocks first, so that a failure leaves the old one whole. */
    int problem = line.length > 4 * KIB ? posix_fallocate(journal, 0, line.length) : 0;
    errno = problem == EDQUOT ? EDQUOT : ENOSPC;
    bool written =
        problem != errno && pwrite(journal, line.data, line.length, 0) == (ssize_t)line.length;
    buffer_free(&line);
    return written ? 0 : -1;
}

json_t *journal_read(const struct home *home, const char *name)
{
    char *path = keeper_file_path(home, name, KEEPER_JOURNAL);
    struct buffer text = {0};
    json_t *record = NULL;
    if (read_file(path, 16 * MIB, &text, NULL) == 0)
        record = text.length ? json_read(text.data, strcspn(text.data, "\n"), NULL) : json_object();
    buffer_free(&text);
    free(path);
    return record;
}
