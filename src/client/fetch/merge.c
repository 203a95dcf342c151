#include "client/fetch/merge.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

static struct label stamp_of(const struct stat *info)
{
    int64_t facts[] = {info->st_size, info->st_mtim.tv_sec, info->st_mtim.tv_nsec};
    struct label stamp;
    snprintf(stamp.text, sizeof stamp.text, "%jx",
             (uintmax_t)hash_bytes(HASH_SEED, facts, sizeof facts));
    return stamp;
}

/* The name is that of `cp --backup=numbered`. */
static int set_aside(const struct merge *merge, const char *path, struct error *err)
{
    char *other = NULL;
    for (int number = 1; !other || lstat(other, &(struct stat){0}) == 0; number++) {
        free(other);
        other = xasprintf("%s.~%d~", path, number);
    }
    int result = rename(path, other) < 0 ? fail_errno(err, "cannot rename %s", path) : 0;
    if (result == 0)
        strings_add_owned(
            merge->notices,
            xasprintf("%s was changed or added here, so it is kept as %s", path, basename(other)));
    free(other);
    return result;
}

/* Leaves at `to` either nothing, or something of the same kind that `fresh` may replace. */
static int make_way(const struct merge *merge, const char *to, const char *within,
                    const struct stat *fresh, struct error *err)
{
    struct stat old;
    if (lstat(to, &old) < 0 || (S_ISDIR(old.st_mode) && S_ISDIR(fresh->st_mode)))
        return 0;
    struct label stamp = stamp_of(&old);
    if (S_ISDIR(old.st_mode) || (!streq(stamp.text, get_text(merge->files, within)) &&
                                 !streq(stamp.text, stamp_of(fresh).text)))
        return set_aside(merge, to, err);
    return S_ISDIR(fresh->st_mode) && unlink(to) < 0 ? fail_errno(err, "cannot remove %s", to) : 0;
}

static int merge_entries(const struct merge *merge, const char *within, struct error *err);

/* Even a folder that ends up read-only must be writable while its entries move. */
static int merge_folder(const struct merge *merge, const char *from, const char *to,
                        const char *within, const struct stat *info, struct error *err)
{
    if ((mkdir(to, S_IRWXU) < 0 && errno != EEXIST) || chmod(to, S_IRWXU) < 0 ||
        chmod(from, S_IRWXU) < 0)
        return fail_errno(err, "cannot write in %s", to);
    int result = merge_entries(merge, within, err);
    chmod(to, info->st_mode & ALLPERMS);
    utimensat(AT_FDCWD, to, (struct timespec[]){info->st_atim, info->st_mtim}, 0);
    return result;
}

static int merge_entry(const struct merge *merge, const char *within, struct error *err)
{
    char *from = xasprintf("%s%s", merge->from, within), *to = xasprintf("%s%s", merge->to, within);
    struct stat info;
    int result = lstat(from, &info) < 0 ? fail_errno(err, "cannot read %s", from)
                                        : make_way(merge, to, within, &info, err);
    if (result == 0 && S_ISDIR(info.st_mode))
        result = merge_folder(merge, from, to, within, &info, err);
    else if (result == 0 && rename(from, to) < 0)
        result = fail_errno(err, "cannot write %s", to);
    else if (result == 0)
        put_text(merge->files, within, stamp_of(&info).text);
    free(from);
    free(to);
    return result;
}

static int is_own_entry(const struct dirent *entry)
{
    return !streq(entry->d_name, ".") && !streq(entry->d_name, "..");
}

/* `within` is "" or a path such as "/sub/folder". */
static int merge_entries(const struct merge *merge, const char *within, struct error *err)
{
    char *folder = xasprintf("%s%s", merge->from, within);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_own_entry, NULL);
    int result = count < 0 ? fail_errno(err, "cannot read %s", folder) : 0;
    for (int i = 0; i < count; i++) {
        char *entry = xasprintf("%s/%s", within, entries[i]->d_name);
        if (result == 0)
            result = merge_entry(merge, entry, err);
        free(entry);
        free(entries[i]);
    }
    free(entries);
    free(folder);
    return result;
}

int merge_tree(const struct merge *merge, struct error *err)
{
    return merge_entries(merge, "", err);
}
