/* The sending end of a fetch. client/fetch/fetch.h has the contracts. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "client/fetch/child.h"
#include "client/fetch/destination.h"
#include "client/fetch/fetch.h"
#include "model/cluster.h"

#define PIECE_BYTES (256 * KIB)

enum { BRIDGE_FD = 3, FILES_CHANGED = 1, FOLDER_GONE = 100 };

/* Machines run this too. The POSIX format keeps fractions of seconds. */
static const char pack_script[] =
    "test -e \"$1\" || exit 100\n"
    "cd \"$1\" || exit 2\n"
    "exec tar --create --file=- --format=posix --sparse --warning=no-file-ignored \\\n"
    "    --exclude=" PARTIAL_NAME " .";

struct sender {
    struct berth *client;
    fetch_sink *sink;
    void *data;
    int64_t unstarted;
    struct buffer bytes;

    /* The bridge is python/berth/dask/_fetch.py. One serves all the jobs of a batch. */
    struct child bridge;
    FILE *from_bridge;
    struct error bridge_failure; /* Once its text is set, the bridge is not asked again. */
};

/* Takes ownership of the event. */
static int emit(struct sender *sender, json_t *event, const char *bytes, struct error *err)
{
    int result = sender->sink(event, bytes, sender->data, err);
    json_decref(event);
    return result;
}

/* This frees the text. */
static int emit_notice(struct sender *sender, char *text, struct error *err)
{
    json_t *event = message_create("notice");
    put_owned_text(event, "text", text);
    return emit(sender, event, NULL, err);
}

/*
 * Both ways to pack a folder send its data, and return {code, complaints} of the script, or else
 * {problem}. They return NULL only if the fetch must stop.
 */
static json_t *pack_here(struct sender *sender, const json_t *job, struct error *err)
{
    struct child packer;
    char *script = xasprintf("exec >&3\n%s", pack_script), *complaints;
    char *piece = buffer_reserve(&sender->bytes, PIECE_BYTES);
    int result = child_start_script(&packer, script, get_text(job, "folder"), -1, err);
    free(script);
    if (result < 0)
        return NULL;
    for (ssize_t got;
         result == 0 && (got = TEMP_FAILURE_RETRY(read(packer.data, piece, PIECE_BYTES))) > 0;) {
        json_t *event = message_create("data");
        put_int(event, "size", got);
        result = emit(sender, event, piece, err);
    }
    json_t *ending = json_object();
    put_int(ending, "code", child_finish(&packer, &complaints));
    put_owned_text(ending, "complaints", complaints);
    if (result == 0)
        return ending;
    json_decref(ending);
    return NULL;
}

static int start_bridge(struct sender *sender, const json_t *cluster, struct error *err)
{
    struct strings argv = {0}, env = {0};
    json_t *settings = json_pack("{sOsO}", "address", get(cluster, "address"), "tls",
                                 json_object_get(cluster, "tls"));
    put_text(settings, "script", pack_script);
    json_to_strings(get(cluster, "env"), &env);
    dask_command(get_text(cluster, "python"), "_fetch", settings, BRIDGE_FD, &argv);
    int result = child_start(&sender->bridge, argv.items, env.items, -1, err);
    if (result == 0 &&
        !(sender->from_bridge = fdopen(fcntl(sender->bridge.data, F_DUPFD_CLOEXEC, 0), "r")))
        result = fail_errno(err, "cannot read from %s", argv.items[0]);
    json_decref(settings);
    strings_free(&argv);
    strings_free(&env);
    return result;
}

static json_t *pack_there(struct sender *sender, const json_t *cluster, const json_t *place,
                          struct error *err)
{
    struct error *failure = &sender->bridge_failure;
    if (!*failure->text && (sender->from_bridge || start_bridge(sender, cluster, failure) == 0)) {
        buffer_clear(&sender->bytes);
        json_write(&sender->bytes, place);
        buffer_add_char(&sender->bytes, '\n');
        child_send(&sender->bridge, sender->bytes.data, sender->bytes.length);
        for (json_t *event;
             (event = fetch_read_event(sender->from_bridge, &sender->bytes, failure));) {
            if (!event_is(event, "data"))
                return event;
            if (emit(sender, event, sender->bytes.data, err) < 0)
                return NULL;
        }
    }
    json_t *ending = json_object();
    put_text(ending, "problem", failure->text);
    return ending;
}

/*
 * Whether a machine has made the job's folder on storage that this one shares. That machine then
 * need not be in the cluster any more. An attempt that ran here may have made the same path.
 */
static bool is_on_shared_storage(const json_t *job, const json_t *places)
{
    char here[HOST_NAME_MAX + 1] = "";
    gethostname(here, sizeof here - 1);
    for (size_t i = 0; i < json_array_size(places); i++)
        if (streq(get_text(json_array_get(places, i), "host"), here) &&
            !streq(get_text(job, "host"), here))
            return false;
    return access(get_text(job, "folder"), X_OK) == 0;
}

static int mention_other_hosts(struct sender *sender, const json_t *job, const json_t *places,
                               struct error *err)
{
    json_t *mentioned = json_object(), *place;
    size_t i;
    int result = 0;
    put_bool(mentioned, get_text(job, "host"), true);
    json_array_foreach (places, i, place) {
        const char *host = get_text(place, "host");
        if (result < 0 || !get_bool(place, "left_files") || get(mentioned, host))
            continue;
        put_bool(mentioned, host, true);
        result = emit_notice(sender,
                             xasprintf("the files of attempt %zu of job %s stay in %s on %s", i + 1,
                                       get_text(job, "id"), get_text(place, "folder"), host),
                             err);
    }
    json_decref(mentioned);
    return result;
}

static json_t *pack(struct sender *sender, const json_t *job, struct error *err)
{
    if (!get(job, "dask"))
        return pack_here(sender, job, err);
    json_t *request = message_create("whereabouts"), *ending = NULL;
    put_text(request, "id", get_text(job, "id"));
    json_t *answer = client_call(sender->client, request, err), *places = get(answer, "places");
    const json_t *latest = json_array_get(places, json_array_size(places) - 1);
    if (answer && (!latest || is_on_shared_storage(job, places)))
        ending = pack_here(sender, job, err);
    else if (answer && mention_other_hosts(sender, job, places, err) == 0)
        ending = pack_there(sender, get(answer, "cluster"), latest, err);
    json_decref(answer);
    return ending;
}

/* Returns why a folder has not come whole, or NULL if it has. The caller frees the text. */
static char *describe_problem(const json_t *job, const json_t *ending)
{
    const char *id = get_text(job, "id"), *folder = get_text(job, "folder");
    const char *host = get(job, "host") ? get_text(job, "host") : "this machine";
    int code = get_int(ending, "code");
    struct error cause;
    if (code == FOLDER_GONE)
        return xasprintf("the folder of job %s is gone: %s no longer has %s", id, host, folder);
    if (get(ending, "problem"))
        fail(&cause, "%s", get_text(ending, "problem"));
    else if (code != 0 && code != FILES_CHANGED)
        fail_as_tar(code, get_text(ending, "complaints"), &cause);
    else
        return NULL;
    return xasprintf("cannot fetch job %s from %s on %s: %s", id, folder, host, cause.text);
}

static int close_folder(struct sender *sender, const json_t *job, const json_t *ending,
                        struct error *err)
{
    const char *id = get_text(job, "id"), *complaints = get_text(ending, "complaints");
    json_t *event = message_create("close");
    put_text(event, "id", id);
    put_owned_text(event, "problem", describe_problem(job, ending));
    int result = emit(sender, event, NULL, err);
    if (result < 0 || get_int(ending, "code") != FILES_CHANGED)
        return result;
    return emit_notice(sender,
                       xasprintf("job %s changed files as they were read, so their copies may be "
                                 "incomplete (%.*s); fetch it again",
                                 id, (int)strcspn(complaints, "\n"), complaints),
                       err);
}

static int send_job(json_t *job, void *data, struct error *err)
{
    struct sender *sender = data;
    if (get_int(job, "attempts") == 0) {
        sender->unstarted++;
        return 0;
    }
    json_t *event = message_create("open"), *ending = NULL;
    put_text(event, "id", get_text(job, "id"));
    put_real(event, "submitted", get_real(job, "submitted"));
    int result = emit(sender, event, NULL, err) == 0 && (ending = pack(sender, job, err))
                     ? close_folder(sender, job, ending, err)
                     : -1;
    json_decref(ending);
    return result;
}

static int send_all(struct sender *sender, const json_t *view, struct error *err)
{
    const char *id = get_text(view, "id");
    json_t *event = message_create("begin");
    put_text(event, "id", id);
    put_bool(event, "batch", view_is_batch(view));
    if (emit(sender, event, NULL, err) < 0 ||
        client_each_job(sender->client, id, send_job, sender, err) < 0)
        return -1;
    int64_t unstarted = sender->unstarted;
    if (unstarted && !view_is_batch(view))
        return refuse(err, "job %s has not started, so it has no files; see 'berth why %s'", id,
                      id);
    if (unstarted && unstarted == get_int(view, "size"))
        return refuse(err, "no job of %s has started, so there are no files; see 'berth why %s'",
                      id, id);
    if (unstarted && emit_notice(sender,
                                 xasprintf("left out %" PRId64 " job%s that had not started",
                                           unstarted, plural(unstarted)),
                                 err) < 0)
        return -1;
    return emit(sender, message_create("end"), NULL, err);
}

int fetch_send(struct berth *client, const char *id, fetch_sink *sink, void *data,
               struct error *err)
{
    struct sender sender = {client, sink, data};
    json_t *view = client_show(client, id, err);
    int result = view ? send_all(&sender, view, err) : -1;
    if (sender.from_bridge)
        fclose(sender.from_bridge);
    if (sender.bridge.pid)
        child_finish(&sender.bridge, NULL);
    buffer_free(&sender.bytes);
    json_decref(view);
    return result;
}
