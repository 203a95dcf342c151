/* Telling a project's source from its data, without reading through the data. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "client/snapshot.h"

#define LARGEST_CODE (32 * MIB)
#define LARGEST_TEXT MIB

/* A folder with more entries than this, and no code, is a data set. */
enum { CROWD = 500, MOST_FILES = 50000 };

static const char code_endings[] = " py pyi pyx pxd sh bash zsh c h cc cpp hpp cu cuh rs go jl r R "
                                   "lua pl rb js ts java m f90 ";
static const char data_endings[] = " csv tsv jsonl ndjson log out err dat npy npz pt pth ckpt pkl "
                                   "bin h5 parquet safetensors ipynb pem key ";
static const char data_folders[] = " data dataset datasets output outputs out results runs logs "
                                   "checkpoints multirun wandb mlruns lightning_logs build ";

struct survey {
    struct snapshot *snapshot;
    const char *state; /* berth's own folder, which may lie in the project */
    json_t *ignored;   /* an object whose keys are the paths that git ignores */
    size_t files;
    bool in_link; /* one link to a folder is followed, and none inside it, so no walk loops */
};

/* `list` has a space on each side of each word. */
static bool is_listed(const char *list, const char *word)
{
    char *padded = xasprintf(" %s ", word);
    bool listed = !strchr(word, ' ') && strstr(list, padded);
    free(padded);
    return listed;
}

static bool has_ending(const char *name, const char *list)
{
    const char *dot = strrchr(name, '.');
    return dot && is_listed(list, dot + 1);
}

static bool holds(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

/* A repository in the home folder keeps settings, and is not the project of all that is below. */
static char *find_repository(const char *cwd)
{
    char *folder = xstrdup(cwd), *user = getenv("HOME") ? realpath(getenv("HOME"), NULL) : NULL;
    while (*folder && !holds(folder, ".git"))
        *strrchr(folder, '/') = '\0';
    if (!*folder || (user && streq(folder, user))) {
        free(folder);
        folder = NULL;
    }
    free(user);
    return folder;
}

/* Without git nothing counts as ignored, and the other rules decide. */
static void ask_git(struct survey *survey)
{
    char *argv[] = {
        "/bin/sh", "-c",
        "git -C \"$0\" ls-files -z --others --ignored --exclude-standard --directory >&3",
        survey->snapshot->top, NULL};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    struct buffer paths = {0};
    pid_t pid = spawn_helper(argv, environ, -1, &ends[1], 1, NULL);
    close(ends[1]);
    read_all(ends[0], "git", SNAPSHOT_MAX_BYTES, &paths, NULL);
    close(ends[0]);
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    for (size_t at = 0, length; at < paths.length; at += length + 1) {
        length = strlen(paths.data + at);
        if (length && paths.data[at + length - 1] == '/')
            paths.data[at + length - 1] = '\0';
        put_bool(survey->ignored, paths.data + at, true);
    }
    buffer_free(&paths);
}

/* Looks `depth` folders down at most, and gives up on a crowd, which it reports. */
static bool holds_code(const char *folder, int depth, bool *crowded)
{
    DIR *entries = opendir(folder);
    bool found = false;
    int count = 0;
    for (struct dirent *entry; entries && !found && count <= CROWD && (entry = readdir(entries));
         count++) {
        found = has_ending(entry->d_name, code_endings);
        if (found || depth == 0 || entry->d_type == DT_REG || *entry->d_name == '.')
            continue;
        char *inner = xasprintf("%s/%s", folder, entry->d_name);
        found = holds_code(inner, depth - 1, &(bool){false});
        free(inner);
    }
    if (entries)
        closedir(entries);
    *crowded = count > CROWD;
    return found;
}

static bool is_source_folder(const struct survey *survey, const char *real, const char *name,
                             bool suspect)
{
    if (*name == '.' || streq(name, "node_modules") || streq(real, survey->state) ||
        holds(real, "pyvenv.cfg") || holds(real, "conda-meta") || access(real, R_OK | X_OK) < 0)
        return false;
    bool crowded;
    return holds_code(real, 1, &crowded) || !(crowded || suspect || is_listed(data_folders, name));
}

static bool is_source_file(const char *real, const char *name, const struct stat *info,
                           bool ignored)
{
    if (!S_ISREG(info->st_mode) || *name == '.' || (uint64_t)info->st_size > LARGEST_CODE ||
        has_ending(name, data_endings))
        return false;
    char start[KIB];
    int fd = open(real, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, start, sizeof start);
    close_fd(&fd);
    if (got < 0)
        return false;
    bool program = info->st_mode & S_IXUSR && got >= 4 &&
                   (memcmp(start, "#!", 2) == 0 || memcmp(start, "\177ELF", 4) == 0);
    return program || has_ending(name, code_endings) ||
           (!ignored && (uint64_t)info->st_size <= LARGEST_TEXT && !memchr(start, '\0', got));
}

static int survey_folder(struct survey *survey, const char *path, struct error *err);

/* A folder in which nothing is copied is left out whole, so that new files in it are real. */
static int survey_subfolder(struct survey *survey, const char *path, const char *real,
                            struct error *err)
{
    struct strings *left_out = &survey->snapshot->left_out;
    struct stat info;
    bool is_link = lstat(real, &info) == 0 && S_ISLNK(info.st_mode), was_in_link = survey->in_link;
    bool needed = path_below(survey->snapshot->within, path);
    size_t files = survey->files, named = left_out->count;
    int result = 0;
    survey->in_link |= is_link;
    if (needed ||
        (!(is_link && was_in_link) && is_source_folder(survey, real, strrchr(path, '/') + 1,
                                                       is_link || get(survey->ignored, path + 1))))
        result = survey_folder(survey, path, err);
    survey->in_link = was_in_link;
    if (needed || survey->files > files)
        return result;
    while (left_out->count > named) {
        free(left_out->items[--left_out->count]);
        left_out->items[left_out->count] = NULL;
    }
    strings_add_owned(left_out, xasprintf("%s/", path + 1));
    return result;
}

static int survey_entry(struct survey *survey, const char *folder, const char *name,
                        struct error *err)
{
    struct snapshot *snapshot = survey->snapshot;
    char *path = xasprintf("%s/%s", folder, name), *real = xasprintf("%s%s", snapshot->top, path);
    struct stat info = {0};
    int result = 0;
    stat(real, &info);
    if (S_ISDIR(info.st_mode))
        result = survey_subfolder(survey, path, real, err);
    else if (!is_source_file(real, name, &info, get(survey->ignored, path + 1)))
        strings_add(&snapshot->left_out, path + 1);
    else if (++survey->files > MOST_FILES ||
             snapshot->archive.length + info.st_size > SNAPSHOT_MAX_BYTES)
        result = refuse(err,
                        "%s has too much source for a snapshot (over %d files or %s, at %s); run "
                        "from the project's own folder, or have git ignore its data",
                        snapshot->top, MOST_FILES, format_size(SNAPSHOT_MAX_BYTES).text, path + 1);
    else
        result = snapshot_add(snapshot, path, err);
    free(real);
    free(path);
    return result;
}

static int is_worth_a_look(const struct dirent *entry)
{
    return !is_listed(" . .. __pycache__ ", entry->d_name);
}

static int survey_folder(struct survey *survey, const char *path, struct error *err)
{
    char *real = xasprintf("%s%s", survey->snapshot->top, path);
    struct dirent **entries = NULL;
    int count = scandir(real, &entries, is_worth_a_look, alphasort);
    int result = count < 0 ? fail_errno(err, "cannot read the folder %s", real) : 0;
    for (int i = 0; i < count; i++) {
        if (result == 0)
            result = survey_entry(survey, path, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    free(real);
    return result;
}

int snapshot_take(struct snapshot *snapshot, const struct home *home, const char *cwd,
                  struct error *err)
{
    if (!cwd || streq(cwd, "/"))
        return refuse(err, "there is no project here for a snapshot; change to its folder");
    char *repository = find_repository(cwd);
    snapshot->top = repository ? repository : xstrdup(cwd);
    snapshot->within = xstrdup(cwd + strlen(snapshot->top));
    struct survey survey = {snapshot, home->root, json_object()};
    if (repository)
        ask_git(&survey);
    int result = survey_folder(&survey, "", err);
    json_decref(survey.ignored);
    return result;
}
