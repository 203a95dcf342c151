#include "store/history.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"

struct history_file {
    char *path;
    struct stat info;
};

struct history_reader {
    struct history_file *files;
    size_t count, opened, tail;
    FILE *stream;
    char *tag, *line;
    size_t capacity;
    json_t *entry;
};

uint64_t history_key(const json_t *command, const char *cwd)
{
    uint64_t key = hash_text(HASH_SEED, cwd);
    for (size_t i = 0; i < json_array_size(command); i++)
        key = hash_text(key, text_of(json_array_get(command, i)));
    return key;
}

static char *folder_of(const char *user_folder, uint64_t key)
{
    return xasprintf("%s/history/%016" PRIx64, user_folder, key);
}

void history_append(const char *user_folder, uint64_t key, const char *tag, const json_t *entry)
{
    char *folder = folder_of(user_folder, key), *path = xasprintf("%s/%s.jsonl", folder, tag);
    /* The line break comes first, so that a torn line cannot spoil the next one. */
    struct buffer line = {0};
    buffer_add_char(&line, '\n');
    json_write(&line, entry);
    int fd = create_file(path, O_APPEND, NULL);
    if (fd >= 0)
        write_all(fd, line.data, line.length);
    close_fd(&fd);
    buffer_free(&line);
    free(path);
    free(folder);
}

static int older_first(const void *left, const void *right)
{
    const struct history_file *a = left, *b = right;
    return (a->info.st_mtime > b->info.st_mtime) - (a->info.st_mtime < b->info.st_mtime);
}

struct history_reader *history_open(const char *user_folder, uint64_t key, size_t tail)
{
    struct history_reader *reader = xcalloc(1, sizeof *reader);
    char *folder = folder_of(user_folder, key);
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        struct history_file file = {xasprintf("%s/%s", folder, entry->d_name)};
        if (stat(file.path, &file.info) == 0 && S_ISREG(file.info.st_mode))
            APPEND(reader->files, reader->count) = file;
        else
            free(file.path);
    }
    if (reader->count)
        qsort(reader->files, reader->count, sizeof *reader->files, older_first);
    if (listing)
        closedir(listing);
    free(folder);
    reader->tail = tail;
    return reader;
}

static void close_file(struct history_reader *reader)
{
    if (reader->stream)
        fclose(reader->stream);
    free(reader->tag);
}

void history_close(struct history_reader *reader)
{
    if (!reader)
        return;
    close_file(reader);
    for (size_t i = 0; i < reader->count; i++)
        free(reader->files[i].path);
    free(reader->files);
    free(reader->line);
    json_decref(reader->entry);
    free(reader);
}

static void open_next_file(struct history_reader *reader)
{
    const struct history_file *file = &reader->files[reader->opened++];
    const char *name = basename(file->path);
    close_file(reader);
    reader->tag = xstrndup(name, strcspn(name, "."));
    reader->stream = fopen(file->path, "re");
    if (reader->stream && (size_t)file->info.st_size > reader->tail)
        fseek(reader->stream, file->info.st_size - reader->tail, SEEK_SET);
}

const json_t *history_next(struct history_reader *reader)
{
    json_decref(reader->entry);
    for (reader->entry = NULL; !reader->entry;) {
        ssize_t length =
            reader->stream ? getline(&reader->line, &reader->capacity, reader->stream) : 0;
        if (length > 0)
            reader->entry = json_read(reader->line, length, NULL);
        else if (reader->opened < reader->count)
            open_next_file(reader);
        else
            break;
    }
    return reader->entry;
}

const char *history_tag(const struct history_reader *reader)
{
    return reader->tag;
}
