/*
 * A project's folder. The input is all that git prints, both as its status and as the paths that it
 * ignores. Each of its lines is also the path of a file, which holds the input.
 *
 * The linker leads run_helper() here, so git does not run.
 */
#include "scratch.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/process.h"
#include "client/git.h"
#include "client/snapshot.h"

enum { MOST_FILES = 12 };

static struct home home;
static struct buffer printed;

__typeof__(run_helper) __wrap_run_helper;

int __wrap_run_helper(char *const argv[], char *const env[], size_t limit, struct buffer *out,
                      struct error *err)
{
    (void)argv, (void)env, (void)limit, (void)err;
    buffer_add(out, buffer_text(&printed), printed.length);
    return 0;
}

/* Returns false for a path that could leave the project, or that has a shorter spelling. */
static bool add_file(const char *project, const char *name)
{
    char *path = xasprintf("%s/%s", project, name);
    bool plain = !strstr(path, "..") && !strstr(path, "//") && !strstr(path, "/./") &&
                 !strstr(path, "__pycache__");
    int fd = plain ? create_file(path, O_EXCL, NULL) : -1;
    bool added = fd >= 0 && write_all(fd, printed.data, printed.length) == 0;
    close_fd(&fd);
    free(path);
    return added;
}

/* A file is either copied, or the user is told that it or its folder was left out. */
static void check_file(const struct snapshot *snapshot, const char *name)
{
    char *path = xasprintf("/%s", name);
    int mentions = snapshot_has(snapshot, path);
    for (size_t i = 0; i < snapshot->left_out.count; i++) {
        const char *left = snapshot->left_out.items[i], *rest = skip_prefix(name, left);
        mentions += rest && (!*rest || left[strlen(left) - 1] == '/');
    }
    require(mentions == 1);
    free(path);
}

static void check_commit(const char *project)
{
    json_t *git = git_describe(project);
    const char *commit = get_text(git, "commit");
    require(!git || (*commit && !commit[strspn(commit, "0123456789abcdef")]));
    json_decref(git);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!home.root)
        scratch_home(&home);
    char *project = xasprintf("%s/project", scratch);
    struct strings lines = fuzz_lines(data, size), files = {0};
    buffer_add(&printed, data, size);
    require(add_file(project, ".git/HEAD"));
    for (size_t i = 0; i < MIN(lines.count, MOST_FILES); i++)
        if (add_file(project, lines.items[i]))
            strings_add(&files, lines.items[i]);

    struct snapshot snapshot = {0};
    require(snapshot_take(&snapshot, &home, project, NULL) == 0);
    for (size_t i = 0; i < files.count; i++)
        check_file(&snapshot, files.items[i]);
    check_commit(project);

    snapshot_close(&snapshot, false);
    require(remove_tree(project, NULL) == 0);
    buffer_free(&printed);
    strings_free(&files);
    strings_free(&lines);
    free(project);
    return 0;
}
