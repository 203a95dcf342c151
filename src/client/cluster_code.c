/* Packs the code of a batch with --dask. python/berth/dask/_code.py sends it to the machines. */
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "client/cluster.h"

static bool has_content(const char *path, const struct buffer *content)
{
    struct buffer found = {0};
    bool same = read_file(path, content->length, &found, NULL) == 0 &&
                found.length == content->length && !memcmp(found.data, content->data, found.length);
    buffer_free(&found);
    return same;
}

/* An archive that would not change is left alone, because a new one is sent to every machine. */
static int write_archive(const char *path, const struct snapshot *snapshot, struct error *err)
{
    struct buffer content = {0};
    json_t *paths = snapshot_list(snapshot);
    json_write(&content, paths);
    buffer_add_char(&content, '\n');
    buffer_add(&content, buffer_text(&snapshot->archive), snapshot->archive.length);
    char *suffix = xasprintf("%d.new", getpid());
    int result = 0;
    if (!has_content(path, &content) &&
        replace_file(path, suffix, content.data, content.length) < 0)
        result = fail_errno(err, "cannot write %s", path);
    free(suffix);
    json_decref(paths);
    buffer_free(&content);
    return result;
}

/* The other entries are left out, because they name what is installed on this machine. */
static json_t *python_path_within(const char *project, const char *folder)
{
    struct strings entries = {0};
    json_t *within = json_array();
    const char *list = getenv("PYTHONPATH");
    strings_split(&entries, list ? list : "", ":");
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        char *path = *entry == '/' ? xstrdup(entry) : xasprintf("%s/%s", folder, entry);
        char *real = realpath(path, NULL);
        const char *rest = real ? path_below(real, project) : NULL;
        if (rest)
            json_array_append_new(within, json_text(rest));
        free(real);
        free(path);
    }
    strings_free(&entries);
    return within;
}

json_t *cluster_pack_code(struct cluster_draft *draft, const struct home *home, const char *folder,
                          const struct snapshot *taken, struct error *err)
{
    struct snapshot own = {0};
    struct error problem;
    const struct snapshot *snapshot = taken->subfolder ? taken : &own;
    json_t *code = json_object();
    put_text(code, "folder", snapshot->cwd ? snapshot->cwd : folder);
    /* Machines that share the folder need no snapshot, so one that fails is no error yet. */
    if (snapshot == &own && snapshot_take(&own, home, folder, &problem) < 0) {
        put_text(code, "problem", problem.text);
        put(code, "python_path", python_path_within(folder, folder));
        goto out;
    }
    draft->archive = xasprintf("%s/archives/%016" PRIx64, home->user, unique_bits());
    put_text(code, "top", snapshot->copy ? snapshot->copy : snapshot->root);
    put_text(code, "root", snapshot->root);
    put_text(code, "within", snapshot->subfolder);
    /* A submission by --remote is made from inside its snapshot. */
    bool in_copy = snapshot->copy && path_below(folder, snapshot->copy);
    put(code, "python_path", python_path_within(in_copy ? snapshot->copy : snapshot->root, folder));
    put_text(code, "archive", draft->archive);
    put_owned_text(code, "left_out", snapshot_name_left_out(snapshot));
    put_bool(code, "live", snapshot == &own);
    if (write_archive(draft->archive, snapshot, err) < 0) {
        json_decref(code);
        code = NULL;
    }
out:
    snapshot_close(&own, false);
    return code;
}

int cluster_repack_code(const struct home *home, const json_t *code, struct error *err)
{
    struct snapshot snapshot = {0};
    bool readable = snapshot_take(&snapshot, home, get_text(code, "folder"), NULL) == 0 &&
                    streq(snapshot.root, get_text(code, "root"));
    int result = readable ? write_archive(get_text(code, "archive"), &snapshot, err) : 0;
    snapshot_close(&snapshot, false);
    return result;
}
