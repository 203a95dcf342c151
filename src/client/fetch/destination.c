#include "client/fetch/destination.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "client/fetch/child.h"
#include "client/fetch/merge.h"

/* This file holds {id, submitted, files}: the job, and what merge_tree() has put in the folder. */
#define RECORD_NAME ".berth-fetch"

/*
 * The shell reports tar's exit code, and deletes what is left when we hang up. So nothing partial
 * stays even if we are killed. In an empty folder, GNU tar lets no member lead outside it.
 */
static const char unpack_script[] =
    "trap '' PIPE\n"
    "partial=$1/" PARTIAL_NAME "\n"
    "discard() {\n"
    "    find \"$partial\" -type d ! -perm -700 -exec chmod u+rwx {} ';'\n"
    "    rm -rf \"$partial\"\n"
    "}\n"
    "test -e \"$partial\" && discard\n"
    "mkdir -m 700 \"$partial\" && (cd \"$partial\" && exec tar --extract --file=- \\\n"
    "    --no-same-owner --no-same-permissions --warning=none) <&3\n"
    "echo $? >&4\n"
    "exec 3<&-\n"
    "read -r _ <&4\n"
    "discard\n";

struct destination {
    char *path;
    bool created;
    int lock;
    json_t *record;
    struct child unpacker;
};

static bool is_empty(const char *path)
{
    DIR *folder = opendir(path);
    struct dirent *entry;
    while (folder && (entry = readdir(folder)))
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
            !streq(entry->d_name, PARTIAL_NAME)) {
            closedir(folder);
            return false;
        }
    return folder && closedir(folder) == 0;
}

static json_t *read_record(const char *folder)
{
    char *path = xasprintf("%s/" RECORD_NAME, folder);
    struct buffer text = {0};
    json_t *record =
        read_file(path, GIB, &text, NULL) < 0 ? NULL : json_read(text.data, text.length, NULL);
    buffer_free(&text);
    free(path);
    return record;
}

static int write_record(const struct destination *destination, struct error *err)
{
    char *draft = xasprintf("%s/" PARTIAL_NAME "/" RECORD_NAME, destination->path);
    char *path = xasprintf("%s/" RECORD_NAME, destination->path);
    char *text = json_to_text(destination->record);
    remove_tree(draft, NULL); /* The job's folder may be a fetched copy itself. */
    int fd = create_file(draft, O_EXCL, err), result = fd < 0 ? -1 : 0;
    if (fd >= 0 && (write_all(fd, text, strlen(text)) < 0 || rename(draft, path) < 0))
        result = fail_errno(err, "cannot write %s", path);
    close_fd(&fd);
    free(text);
    free(path);
    free(draft);
    return result;
}

static int claim(struct destination *destination, const json_t *job, struct error *err)
{
    const char *path = destination->path, *id = get_text(job, "id");
    json_t *record = destination->record = read_record(path);
    if (streq(get_text(record, "id"), id) && json_is_object(get(record, "files")) &&
        get_real(record, "submitted") == get_real(job, "submitted"))
        return 0;
    if (!is_empty(path))
        return refuse(err, "%s holds %s, so job %s cannot go there; name a new or empty folder",
                      path, record ? "the copy of another job" : "other files", id);
    record = destination->record = json_object();
    put_text(record, "id", id);
    put_real(record, "submitted", get_real(job, "submitted"));
    put(record, "files", json_object());
    return 0;
}

static int prepare(struct destination *destination, const json_t *job, struct error *err)
{
    const char *path = destination->path;
    destination->created = access(path, F_OK) < 0;
    if (make_folders(path, err) < 0)
        return -1;
    if ((destination->lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return errno == ENOTDIR ? refuse(err, "%s is a file; name a new or empty folder", path)
                                : fail_errno(err, "cannot open %s", path);
    /* The shell shares the lock, so the next fetch waits until it has cleaned up after us. */
    TEMP_FAILURE_RETRY(flock(destination->lock, LOCK_EX));
    if (claim(destination, job, err) < 0)
        return -1;
    char *operand = xasprintf("%s%s", *path == '/' ? "" : "./", path);
    int result =
        child_start_script(&destination->unpacker, unpack_script, operand, destination->lock, err);
    free(operand);
    return result;
}

struct destination *destination_open(const char *path, const json_t *job, struct error *err)
{
    struct destination *destination = xcalloc(1, sizeof *destination);
    *destination = (struct destination){xstrdup(path), .lock = -1};
    if (prepare(destination, job, err) == 0)
        return destination;
    destination_close(destination);
    return NULL;
}

static int await_tar(struct destination *destination, struct error *err)
{
    char line[8] = "";
    shutdown(destination->unpacker.data, SHUT_WR);
    ssize_t got = TEMP_FAILURE_RETRY(read(destination->unpacker.control, line, sizeof line - 1));
    int code = got > 0 ? strtol(line, NULL, 10) : -1;
    if (code == 0)
        return 0;
    char *complaints = child_complaints(&destination->unpacker);
    fail_as_tar(code, complaints, err);
    free(complaints);
    return fail(err, "cannot unpack into %s: %s", destination->path, err->text);
}

int destination_write(struct destination *destination, const char *bytes, size_t length,
                      struct error *err)
{
    if (child_send(&destination->unpacker, bytes, length) == 0)
        return 0;
    return await_tar(destination, err) < 0 ? -1 : fail(err, "the archive is damaged; try again");
}

/* The record is written first too, so that the next fetch accepts a folder that is half filled. */
int destination_commit(struct destination *destination, struct strings *notices, struct error *err)
{
    if (await_tar(destination, err) < 0)
        return -1;
    char *partial = xasprintf("%s/" PARTIAL_NAME, destination->path);
    struct merge merge = {partial, destination->path, get(destination->record, "files"), notices};
    chmod(partial, S_IRWXU);
    bool done = write_record(destination, err) == 0 && merge_tree(&merge, err) == 0 &&
                write_record(destination, err) == 0;
    free(partial);
    return done ? 0 : -1;
}

void destination_close(struct destination *destination)
{
    if (!destination)
        return;
    if (destination->unpacker.pid)
        child_finish(&destination->unpacker, NULL);
    if (destination->created)
        rmdir(destination->path); /* This succeeds only if nothing was committed. */
    close_fd(&destination->lock);
    json_decref(destination->record);
    free(destination->path);
    free(destination);
}
