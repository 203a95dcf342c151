#include "base/files.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <link.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

static int make_parent(const char *path, struct error *err)
{
    const char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return 0;
    char *parent = xstrndup(path, slash - path);
    int result = make_folders(parent, err);
    free(parent);
    return result;
}

int make_folders(const char *path, struct error *err)
{
    int result = mkdir(path, 0700);
    if (result < 0 && errno == ENOENT) {
        if (make_parent(path, err) < 0)
            return -1;
        result = mkdir(path, 0700);
    }
    if (result < 0 && errno != EEXIST)
        return fail_errno(err, "cannot create the folder %s", path);
    return 0;
}

int make_private_folder(const char *path, struct error *err)
{
    struct stat info;
    if (lstat(path, &info) < 0) {
        if (make_folders(path, err) < 0)
            return -1;
        if (lstat(path, &info) < 0)
            return fail_errno(err, "cannot use %s", path);
    }
    if (!S_ISDIR(info.st_mode) || info.st_uid != geteuid())
        return fail(err, "%s is not a folder of your own; have it removed", path);
    if (info.st_mode & 077)
        return fail(err, "%s is open to other users; remove it, or run: chmod 700 %s", path, path);
    return 0;
}

int create_file(const char *path, int flags, struct error *err)
{
    flags |= O_CREAT | O_CLOEXEC | (flags & O_RDWR ? 0 : O_WRONLY);
    int fd = open(path, flags, 0600);
    if (fd < 0 && errno == ENOENT) {
        if (make_parent(path, err) < 0)
            return -1;
        fd = open(path, flags, 0600);
    }
    return fd < 0 ? fail_errno(err, "cannot write %s", path) : fd;
}

bool is_missing(const char *path)
{
    return access(path, F_OK) < 0 && errno == ENOENT;
}

int read_all(int fd, const char *name, size_t limit, struct buffer *out, struct error *err)
{
    for (size_t total = 0;;) {
        size_t room = MIN(total + 4 * KIB, MIB);
        ssize_t got = read(fd, buffer_reserve(out, room), room);
        if (got == 0)
            return 0;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return fail_errno(err, "cannot read %s", name);
        buffer_commit(out, got);
        if ((total += got) > limit)
            return refuse(err, "%s is larger than the limit of %s", name, format_size(limit).text);
    }
}

int read_file(const char *path, size_t limit, struct buffer *out, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot read %s", path);
    int result = read_all(fd, path, limit, out, err);
    close_fd(&fd);
    return result;
}

int read_short_file(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t got = read(fd, text, size - 1);
    close_fd(&fd);
    if (got < 0)
        return -1;
    text[got - (got > 0 && text[got - 1] == '\n')] = '\0';
    return 0;
}

int write_all(int fd, const void *bytes, size_t length)
{
    for (const char *next = bytes; length > 0;) {
        ssize_t written = write(fd, next, length);
        if (written < 0 && errno != EINTR)
            return -1;
        next += MAX(written, 0);
        length -= MAX(written, 0);
    }
    return 0;
}

int replace_file(const char *path, const char *suffix, const void *bytes, size_t length)
{
    char *draft = xasprintf("%s.%s", path, suffix);
    int fd = create_file(draft, O_TRUNC, NULL);
    int result = fd < 0 || write_all(fd, bytes, length) < 0 ? -1 : rename(draft, path);
    int problem = errno;
    if (result < 0)
        unlink(draft);
    close_fd(&fd);
    free(draft);
    errno = problem;
    return result;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    return remove(path);
}

int remove_tree(const char *path, struct error *err)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot remove %s", path);
    return 0;
}

void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

/* Returns 0 if the file can be run, or else ENOENT or EACCES. */
static int check_runnable(const char *path, const char *cwd)
{
    char *full = *path == '/' ? xstrdup(path) : xasprintf("%s/%s", cwd, path);
    struct stat info;
    int problem = 0;
    if (stat(full, &info) < 0)
        problem = ENOENT;
    else if (!S_ISREG(info.st_mode) || access(full, X_OK) < 0)
        problem = EACCES;
    free(full);
    return problem;
}

static char *search(const char *name, const char *folders, const char *cwd, int *problem)
{
    *problem = ENOENT;
    for (bool more = *name; more;) {
        int length = strcspn(folders, ":");
        char *path = xasprintf("%.*s%s/%s", length, folders, length ? "" : ".", name);
        int found = check_runnable(path, cwd);
        if (found == 0)
            return path;
        if (found == EACCES)
            *problem = EACCES;
        free(path);
        more = folders[length] != '\0';
        folders += length + 1;
    }
    return NULL;
}

char *find_program(const char *name, const char *search_path, const char *cwd, struct error *err)
{
    int problem;
    bool is_path = strchr(name, '/');
    if (is_path) {
        if ((problem = check_runnable(name, cwd)) == 0)
            return xstrdup(name);
    } else {
        char *path = search(name, search_path ? search_path : "/usr/bin:/bin", cwd, &problem);
        if (path)
            return path;
    }
    if (problem == EACCES)
        refuse(err, "cannot run '%s': it is not an executable file; try chmod +x", name);
    else if (strchr(name, ' '))
        refuse(err, "command not found: '%s'; no shell reads it, so unquote it or use sh -c", name);
    else if (!is_path && *name && check_runnable(name, cwd) != ENOENT)
        refuse(err, "command not found: '%s'; for the file in this folder, write ./%s", name, name);
    else
        refuse(err, "command not found: '%s'; check its %s", name,
               is_path ? "path" : "spelling and your PATH");
    errno = problem;
    return NULL;
}

/* Returns the file that holds this code: libberth if it is a loaded library, or the program. */
static char *own_file(void)
{
    static const char marker;
    Dl_info info;
    struct link_map *object = NULL;
    dladdr1(&marker, &info, (void **)&object, RTLD_DL_LINKMAP);
    char *path = object && *object->l_name ? realpath(object->l_name, NULL) : NULL;
    if (path)
        return path;
    char link[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", link, sizeof link - 1);
    return xstrndup(link, MAX(length, 0));
}

static const char *drop_last_part(char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash)
        return "";
    *slash = '\0';
    return slash + 1;
}

char *installed_path(const char *name)
{
    static char *_Atomic known;
    char *prefix = known;
    if (!prefix) {
        /* That file is in PREFIX/bin, PREFIX/lib or PREFIX/lib/berth. */
        prefix = own_file();
        drop_last_part(prefix);
        if (streq(drop_last_part(prefix), "berth"))
            drop_last_part(prefix);
        known = prefix;
    }
    return xasprintf("%s/lib/berth/%s", prefix, name);
}
