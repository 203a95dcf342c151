/*
 * Packs a snapshot's archive, and unpacks it on disk. For each file, an archive holds the header
 * "MODE MTIME SIZE /PATH", a NUL, and then SIZE bytes.
 */
#include "client/snapshot.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "client/snapshot_holders.h"

/*
 * A snapshot mirrors this many folders above the project. Beyond the first level, it stops at a
 * folder with very many entries, such as /home.
 */
enum { LEVELS_ABOVE = 4, MOST_MIRRORED_ENTRIES = 1000 };
enum { MOST_NAMED = 12 };

const char *path_below(const char *path, const char *folder)
{
    const char *rest = skip_prefix(path, folder);
    return rest && (!*rest || *rest == '/') ? rest : NULL;
}

int snapshot_add(struct snapshot *snapshot, const char *path, struct error *err)
{
    char *real = xasprintf("%s%s", snapshot->root, path);
    struct buffer bytes = {0};
    struct stat info;
    int result = stat(real, &info) < 0 ? fail_errno(err, "cannot read %s", real)
                                       : read_file(real, SNAPSHOT_MAX_BYTES, &bytes, err);
    if (result == 0) {
        buffer_printf(&snapshot->archive, "%o %jd %zu %s", info.st_mode & S_IXUSR ? 0700 : 0600,
                      (intmax_t)info.st_mtime, bytes.length, path);
        buffer_add_char(&snapshot->archive, '\0');
        buffer_add(&snapshot->archive, buffer_text(&bytes), bytes.length);
    }
    buffer_free(&bytes);
    free(real);
    return result;
}

struct member {
    mode_t mode;
    struct timespec modified; /* preserved, so that make finds nothing to rebuild */
    size_t size;
    const char *path, *bytes;
};

/* Reads the member at `*at`, and moves past it. Returns false at the end or if it is damaged. */
static bool next_member(const struct buffer *archive, size_t *at, struct member *member)
{
    if (*at >= archive->length)
        return false;
    char *field = archive->data + *at;
    size_t start = *at + strlen(field) + 1;
    member->mode = strtoul(field, &field, 8) & 0700;
    member->modified = (struct timespec){strtoll(field, &field, 10)};
    member->size = strtoull(field, &field, 10);
    if (start > archive->length || member->size > archive->length - start ||
        !skip_prefix(field, " /") || strstr(field, "/../"))
        return false;
    member->path = field + 1;
    member->bytes = archive->data + start;
    *at = start + member->size;
    return true;
}

bool snapshot_has(const struct snapshot *snapshot, const char *path)
{
    struct member member;
    for (size_t at = 0; next_member(&snapshot->archive, &at, &member);)
        if (streq(member.path, path))
            return true;
    return false;
}

json_t *snapshot_list(const struct snapshot *snapshot)
{
    json_t *paths = json_array();
    struct member member;
    for (size_t at = 0; next_member(&snapshot->archive, &at, &member);)
        json_array_append_new(paths, json_text(member.path));
    return paths;
}

static int unpack(const struct member *member, const char *folder, struct error *err)
{
    char *path = xasprintf("%s%s", folder, member->path);
    int fd = create_file(path, O_EXCL, err), result = fd < 0 ? -1 : 0;
    if (fd >= 0 &&
        (write_all(fd, member->bytes, member->size) < 0 || fchmod(fd, member->mode) < 0 ||
         futimens(fd, (struct timespec[]){member->modified, member->modified}) < 0))
        result = fail_errno(err, "cannot write %s", path);
    close_fd(&fd);
    free(path);
    return result;
}

/*
 * __pycache__ is not shared, so that Python never pairs one copy's bytecode with another's source.
 */
static bool should_link(const char *name)
{
    return !streq(name, ".") && !streq(name, "..") && !streq(name, "__pycache__");
}

/* Makes a link in `copy` to each entry of `real` that it lacks. `real` is "" for the root. */
static int link_the_rest(const char *real, const char *copy, struct error *err)
{
    DIR *entries = opendir(*real ? real : "/");
    int result = 0;
    for (struct dirent *entry; entries && result == 0 && (entry = readdir(entries));) {
        if (!should_link(entry->d_name))
            continue;
        char *target = xasprintf("%s/%s", real, entry->d_name);
        char *path = xasprintf("%s/%s", copy, entry->d_name);
        if (symlink(target, path) < 0 && errno != ENOTDIR)
            result = errno == EEXIST ? link_the_rest(target, path, err)
                                     : fail_errno(err, "cannot create the link %s", path);
        free(path);
        free(target);
    }
    if (entries)
        closedir(entries);
    return result;
}

static bool can_mirror(const char *folder, size_t most)
{
    DIR *entries = opendir(*folder ? folder : "/");
    if (!entries)
        return false;
    size_t count = 0;
    while (count <= most && readdir(entries))
        count++;
    closedir(entries);
    return count <= most;
}

/* Returns the highest folder that the snapshot mirrors, which is `root` or one above it. */
static char *highest_mirrored(const char *root)
{
    char *folder = xstrdup(root);
    for (int level = 0; level < LEVELS_ABOVE && *folder; level++) {
        char *slash = strrchr(folder, '/');
        *slash = '\0';
        if (!can_mirror(folder, level == 0 ? SIZE_MAX - 1 : MOST_MIRRORED_ENTRIES)) {
            *slash = '/';
            break;
        }
    }
    return folder;
}

static char *choose_folder(const struct home *home)
{
    char when[32];
    strftime(when, sizeof when, "%Y%m%d-%H%M%S",
             localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    return xasprintf("%s/snapshots/%s-%08" PRIx64, home->user, when, unique_bits() >> 32);
}

static int list_left_out(const struct snapshot *snapshot, struct error *err)
{
    struct buffer list = {0};
    for (size_t i = 0; i < snapshot->left_out.count; i++) {
        text_add_inert(&list, snapshot->left_out.items[i]);
        buffer_add_char(&list, '\n');
    }
    char *path = xasprintf("%s/" SNAPSHOT_LEFT_OUT_LIST, snapshot->folder);
    int fd = create_file(path, O_EXCL, err), result = fd < 0 ? -1 : 0;
    if (fd >= 0 && write_all(fd, list.data, list.length) < 0)
        result = fail_errno(err, "cannot write %s", path);
    close_fd(&fd);
    free(path);
    buffer_free(&list);
    return result;
}

int snapshot_place(struct snapshot *snapshot, const struct home *home, struct error *err)
{
    char *highest = snapshot->root ? highest_mirrored(snapshot->root) : NULL;
    snapshot->folder = choose_folder(home);
    char *tree = xasprintf("%s/tree", snapshot->folder);
    snapshot->copy = xasprintf("%s%s", tree, highest ? snapshot->root + strlen(highest) : "");
    snapshot->cwd = xasprintf("%s%s", snapshot->copy, snapshot->subfolder);

    int result = make_folders(snapshot->cwd, err);
    struct member member;
    for (size_t at = 0; result == 0 && at < snapshot->archive.length;)
        result = next_member(&snapshot->archive, &at, &member)
                     ? unpack(&member, snapshot->copy, err)
                     : fail(err, "the snapshot arrived damaged; try again");
    if (result == 0 && highest)
        result = link_the_rest(highest, tree, err);
    if (result == 0)
        result = list_left_out(snapshot, err);
    if (result == 0)
        result = holders_create(snapshot->folder, err);
    free(tree);
    free(highest);
    return result;
}

void snapshot_redirect(const struct snapshot *snapshot, struct strings *env)
{
    env_set(env, "PWD", snapshot->cwd);
    const char *folders = env_get(env, "PYTHONPATH");
    if (!folders || !snapshot->root)
        return;
    struct buffer moved = {0};
    char *list = xstrdup(folders);
    for (char *unread = list, *folder; (folder = strsep(&unread, ":"));) {
        char *real = *folder == '/' ? realpath(folder, NULL) : NULL;
        const char *rest = real ? path_below(real, snapshot->root) : NULL;
        buffer_printf(&moved, ":%s%s", rest ? snapshot->copy : folder, rest ? rest : "");
        free(real);
    }
    free(list);
    env_set(env, "PYTHONPATH", moved.data + 1);
    buffer_free(&moved);
}

/* Hidden files are listed last, because they are the least likely to be missed. */
static void add_left_out(struct buffer *text, const struct strings *left_out)
{
    size_t named = 0;
    for (int hidden = 0; hidden <= 1; hidden++)
        for (size_t i = 0; i < left_out->count && named < MOST_NAMED; i++)
            if ((*left_out->items[i] == '.') == hidden)
                buffer_printf(text, "%s%s", named++ ? ", " : "", left_out->items[i]);
    if (named < left_out->count)
        buffer_printf(text, " and %zu more", left_out->count - named);
}

char *snapshot_name_left_out(const struct snapshot *snapshot)
{
    struct buffer text = {0};
    add_left_out(&text, &snapshot->left_out);
    return buffer_take(&text);
}

void snapshot_explain(const struct snapshot *snapshot, bool kept, json_t *notices)
{
    struct buffer text = {0};
    if (kept) {
        buffer_printf(&text, "the snapshot is %s; new files with relative paths go there",
                      snapshot->cwd);
        json_array_append_new(notices, json_owned_text(buffer_take(&text)));
    }
    if (snapshot->left_out.count) {
        buffer_add_text(&text, "left out of the snapshot: ");
        add_left_out(&text, &snapshot->left_out);
        if (kept && snapshot->left_out.count > MOST_NAMED)
            buffer_printf(&text, " (see %s/" SNAPSHOT_LEFT_OUT_LIST ")", snapshot->folder);
        if (snapshot->root)
            buffer_printf(&text, "; jobs use those in %s", snapshot->root);
        else
            buffer_add_text(&text, "; 'berth remote HOST --project FOLDER' says where they are");
        json_array_append_new(notices, json_owned_text(buffer_take(&text)));
    }
}

void snapshot_close(struct snapshot *snapshot, bool kept)
{
    if (snapshot->folder && !kept)
        remove_tree(snapshot->folder, NULL);
    free(snapshot->root);
    free(snapshot->subfolder);
    buffer_free(&snapshot->archive);
    strings_free(&snapshot->left_out);
    free(snapshot->folder);
    free(snapshot->copy);
    free(snapshot->cwd);
    *snapshot = (struct snapshot){0};
}
