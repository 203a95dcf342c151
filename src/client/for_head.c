#include "client/for_head.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "client/program.h"
#include "client/snapshot.h"
#include "client/snapshot_holders.h"
#include "ledger/ledger.h"
#include "model/cluster.h"

/* If this machine has the real project folder too, the snapshot gets its data from there. */
static char *find_root(const json_t *code)
{
    struct stat info;
    const char *root = get_text(code, "root");
    return stat(root, &info) == 0 && S_ISDIR(info.st_mode) ? xstrdup(root) : NULL;
}

/* The link appears only when the snapshot is whole. Hosts that share a home folder may race. */
static int unpack(const struct home *home, const json_t *request, const char *link,
                  struct error *err)
{
    const json_t *code = get(request, "code");
    struct snapshot snapshot = {find_root(code), xstrdup(get_text(code, "within"))};
    struct buffer *archive = &snapshot.archive;
    bool linked = false;
    int result = read_file(get_text(request, "archive"), 2 * SNAPSHOT_MAX_BYTES, archive, err);
    if (result < 0)
        goto out;
    buffer_drop_front(archive, MIN(strcspn(buffer_text(archive), "\n") + 1, archive->length));
    if ((result = snapshot_place(&snapshot, home, err)) < 0)
        goto out;
    linked = symlink(snapshot.copy, link) == 0;
    if (!linked && errno != EEXIST)
        result = fail_errno(err, "cannot create the link %s", link);
out:
    snapshot_close(&snapshot, linked);
    return result;
}

json_t *client_place_code(struct berth *client, const json_t *request, struct error *err)
{
    const char *name = basename(get_text(get(request, "code"), "version"));
    char *link = xasprintf("%s/snapshots/sent-%s", client->home.user, name);
    json_t *answer = NULL;
    if (access(link, F_OK) < 0)
        unlink(link); /* The user may have deleted the snapshot. */
    if (!get(request, "archive") || unpack(&client->home, request, link, err) == 0)
        put_owned_text(answer = json_object(), "copy", realpath(link, NULL));
    free(link);
    return answer;
}

/* A job inside the worker's lease is held to that lease as well as to its own. */
static void keep_guard(struct strings *env)
{
    static const char *const names[] = {LEDGER_VARIABLE, "LD_PRELOAD"};
    for (size_t i = 0; i < LENGTH(names); i++)
        if (getenv(LEASE_VARIABLE) && getenv(names[i]))
            env_set(env, names[i], getenv(names[i]));
}

/* Puts the head's folders of modules before this machine's own. */
static void add_python_path(struct strings *env, const char *project, const json_t *folders)
{
    for (size_t i = json_array_size(folders); i-- > 0;) {
        char *folder = xasprintf("%s%s", project, text_of(json_array_get(folders, i)));
        env_prepend(env, "PYTHONPATH", folder);
        free(folder);
    }
}

static json_t *capture_context(const struct home *home, const json_t *request)
{
    const json_t *code = get(request, "code");
    struct snapshot place = {.cwd = xstrdup(get_text(code, "folder"))};
    if (get(request, "copy")) {
        free(place.cwd);
        place.root = find_root(code);
        place.copy = xstrdup(get_text(request, "copy"));
        place.cwd = xasprintf("%s%s", place.copy, get_text(code, "within"));
    } else if (get(code, "top")) {
        place.root = get(code, "root") ? xstrdup(get_text(code, "root")) : NULL;
        place.copy = xstrdup(get_text(code, "top"));
    }
    json_t *context = context_capture(home, place.cwd);
    struct strings env = {0};
    json_to_strings(get(context, "env"), &env);
    snapshot_redirect(&place, &env);
    add_python_path(&env, place.copy ? place.copy : place.cwd, get(code, "python_path"));
    keep_guard(&env);
    put(context, "env", json_from_strings(env.items));
    strings_free(&env);
    snapshot_close(&place, true);
    return context;
}

static int check_program(const json_t *message, struct error *err)
{
    struct request request;
    struct trials *trials = NULL;
    int result = -1;
    if (request_parse(&request, get(message, "options"), err) == 0 &&
        (trials = trials_create(get(message, "trials"), err)))
        result =
            check_first_program(trials, &request, get_text(get(message, "context"), "cwd"), err);
    trials_destroy(trials);
    request_free(&request);
    return result;
}

json_t *client_submit_for_head(struct berth *client, const json_t *request, struct error *err)
{
    json_t *message = message_create("submit-for-head");
    for (const char *const *key =
             (const char *[]){"options", "trials", "origin", "git", "head", NULL};
         *key; key++)
        put(message, *key, json_incref(get(request, *key)));
    struct scope scope;
    scope_capture(&scope);
    put(message, "scope", scope_to_json(&scope));
    scope_free(&scope);
    put_text(message, "kind", "submit");
    put(message, "context", capture_context(&client->home, request));
    put(get(message, "head"), "cwd", json_incref(get(get(message, "context"), "cwd")));
    if (get(get(request, "head"), "token")) {
        put_int(message, "nonce", token_nonce(get_text(get(request, "head"), "token")));
        put_bool(message, "again", true);
    } else if (check_program(message, err) == 0) {
        put_bool(message, "dry_run", true);
        put_bool(message, "capacity", get_bool(request, "capacity"));
    } else {
        json_decref(message);
        return NULL;
    }
    return holders_submit(client, get_text(get(message, "context"), "cwd"), message, err);
}
