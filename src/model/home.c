#include "model/home.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"

/* A disk that reports less than this is tried with a real write. */
#define AMPLE_BYTES (16 * MIB)
enum { AMPLE_FILES = 100 };

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static char *copy_variable(const char *name)
{
    const char *value = variable(name);
    return value ? xstrdup(value) : NULL;
}

static char *default_root(struct error *err)
{
    const char *state = variable("XDG_STATE_HOME"), *user = variable("HOME");
    if (state && *state == '/')
        return xasprintf("%s/berth", state);
    struct passwd *entry = user ? NULL : getpwuid(geteuid());
    if (user || entry)
        return xasprintf("%s/.local/state/berth", user ? user : entry->pw_dir);
    fail(err, "you have no home folder; set BERTH_HOME to a folder for berth's state");
    return NULL;
}

/* Two spellings of one folder must lead to one daemon. */
static char *locate_root(struct error *err)
{
    char *typed = copy_variable("BERTH_HOME");
    if (!typed && !(typed = default_root(err)))
        return NULL;
    char *root = realpath(typed, NULL);
    if (!root && make_folders(typed, err) == 0 && !(root = realpath(typed, NULL)))
        fail_errno(err, "cannot use %s", typed);
    if (!root)
        fail(err, "%s; set BERTH_HOME to a folder that you can write", err->text);
    free(typed);
    return root;
}

static char *private_folder(const char *parent, const char *prefix, const char *owner,
                            struct error *err)
{
    char *path = xasprintf("%s/%s%012" PRIx64, parent, prefix, hash_text(HASH_SEED, owner) >> 16);
    if (make_private_folder(path, err) == 0)
        return path;
    free(path);
    return NULL;
}

/* XDG_RUNTIME_DIR is deleted at logout, and TMPDIR differs between shells, so neither is used. */
static int locate_runtime(struct home *home, struct error *err)
{
    int result = -1;
    char *base = copy_variable("BERTH_RUNTIME_DIR");
    if (base && *base != '/') {
        refuse(err, "BERTH_RUNTIME_DIR is '%s'; make it an absolute path", base);
        goto out;
    }
    if (!base && make_private_folder(base = xasprintf("/tmp/berth-%d", geteuid()), err) < 0) {
        fail(err, "%s, or set BERTH_RUNTIME_DIR to another local folder", err->text);
        goto out;
    }
    if (!(home->runtime = private_folder(base, "", home->store, err)))
        goto out;
    if (home->simulation && !(home->simulator = copy_variable("BERTH_SIM_DIR")) &&
        !(home->simulator = private_folder(base, "sim-", home->user, err)))
        goto out;
    result = 0;
out:
    free(base);
    return result;
}

/* Slurm gives the count only to the batch script, and a step started from outside lacks it. */
static int count_restarts(const char *stores, const char *first_store)
{
    const char *given = variable("SLURM_RESTART_COUNT");
    int64_t newest = 0, count;
    if (given && parse_integer("", given, 0, INT32_MAX, &count, NULL) == 0)
        return count;
    DIR *folder = opendir(stores);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *rest = skip_prefix(entry->d_name, first_store);
        if (rest && *rest == '-' && parse_integer("", rest + 1, 1, INT32_MAX, &count, NULL) == 0)
            newest = MAX(newest, count);
    }
    if (folder)
        closedir(folder);
    return newest;
}

/* A job that Slurm requeues keeps its id, but its allocation is a new one. */
static void locate_store(struct home *home)
{
    struct utsname host;
    uname(&host);
    char *stores = xasprintf("%s/stores", home->user);
    char *name = home->allocation ? xasprintf("%s-slurm-%s", host.nodename, home->allocation)
                                  : xstrdup(host.nodename);
    home->restarts = home->allocation ? count_restarts(stores, name) : 0;
    home->store = home->restarts ? xasprintf("%s/%s-%d", stores, name, home->restarts)
                                 : xasprintf("%s/%s", stores, name);
    free(name);
    free(stores);
}

int home_locate(struct home *home, struct error *err)
{
    *home = (struct home){.simulation = copy_variable("BERTH_SIMULATE"),
                          .allocation = copy_variable("SLURM_JOB_ID")};
    if (!(home->root = locate_root(err)))
        return -1;
    home->user = home->simulation ? xasprintf("%s/simulated/%08" PRIx64, home->root,
                                              hash_text(HASH_SEED, home->simulation) >> 32)
                                  : xstrdup(home->root);
    locate_store(home);
    return locate_runtime(home, err);
}

int home_check(const struct home *home, struct error *err)
{
    static const char *const names[] = {"stores", "jobs", "history"};
    struct stat info;
    if (stat(home->root, &info) < 0)
        return fail_errno(err, "cannot use %s", home->root);
    if ((info.st_uid != geteuid() && info.st_uid != 0) ||
        (info.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH)
        return fail(err,
                    "other users could change %s; make it yours alone, or set BERTH_HOME to a "
                    "folder that is",
                    home->root);
    char *simulations = xasprintf("%s/simulated", home->root);
    int result = home->simulation ? make_private_folder(simulations, err) : 0;
    free(simulations);
    /* A daemon inherits this path, and the folder may have gone with the runtime folder since. */
    if (result == 0 && home->simulator)
        result = make_folders(home->simulator, err);
    for (size_t i = 0; result == 0 && i < LENGTH(names); i++) {
        char *path = xasprintf("%s/%s", home->user, names[i]);
        result = make_private_folder(path, err);
        free(path);
    }
    return result;
}

static bool has_ample_room(const char *folder)
{
    struct statvfs disk;
    return statvfs(folder, &disk) == 0 && (uint64_t)disk.f_bavail * disk.f_frsize >= AMPLE_BYTES &&
           (disk.f_files == 0 || disk.f_favail >= AMPLE_FILES);
}

static int try_writing(const char *folder)
{
    static char bytes[64 * KIB];
    char *path = xasprintf("%s/.probe", folder);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int problem = fd < 0 || write_all(fd, bytes, sizeof bytes) < 0 ? errno : 0;
    if (fd >= 0 && close(fd) < 0) /* NFS reports a full disk only now. */
        problem = errno;
    unlink(path);
    free(path);
    errno = problem;
    return problem ? -1 : 0;
}

static int check_room(const char *folder, bool thorough, struct error *err)
{
    if (access(folder, W_OK) == 0 &&
        ((!thorough && has_ample_room(folder)) || try_writing(folder) == 0))
        return 0;
    return fail(err, "cannot write in %s (%s); %s", folder, strerror(errno),
                errno == ENOSPC || errno == EDQUOT
                    ? "check that its disk has room, which 'berth cancel' and 'berth rm' can make"
                    : "mend that, or set BERTH_HOME to another folder");
}

int home_check_room(const struct home *home, bool thorough, struct error *err)
{
    char *jobs = xasprintf("%s/jobs", home->user);
    int result = check_room(home->store, thorough, err);
    /* People delete the jobs' folders to make room, and a keeper creates them again. */
    if (result == 0 && check_room(jobs, thorough, err) < 0 && errno != ENOENT)
        result = -1;
    free(jobs);
    return result;
}

void home_free(struct home *home)
{
    free(home->root);
    free(home->user);
    free(home->store);
    free(home->runtime);
    free(home->simulation);
    free(home->simulator);
    free(home->allocation);
    *home = (struct home){0};
}

void home_export(const struct home *home, struct strings *env)
{
    if (env_get(env, "BERTH_HOME"))
        env_set(env, "BERTH_HOME", home->root);
    if (!home->simulation)
        return;
    char *libraries = installed_path("sim");
    env_prepend(env, "LD_LIBRARY_PATH", libraries);
    env_set(env, "BERTH_SIMULATE", home->simulation);
    env_set(env, "BERTH_SIM_DIR", home->simulator);
    free(libraries);
}

int home_lock(const struct home *home, const char *name, struct error *err)
{
    char *path = xasprintf("%s/%s.lock", home->runtime, name);
    int fd = create_file(path, 0, err);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0) {
        fail_errno(err, "cannot lock %s", path);
        close_fd(&fd);
    }
    int cause = errno;
    free(path);
    errno = cause;
    return fd;
}

char *home_socket(const struct home *home)
{
    return xasprintf("%s/socket", home->runtime);
}

char *home_stop_mark(const struct home *home)
{
    return xasprintf("%s/stopped", home->runtime);
}
