#include "machine/strangers.h"

#include <pwd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "model/gpu.h"

static const struct stranger *named_before(const struct strangers *strangers, pid_t pid)
{
    for (size_t i = 0; i < strangers->count; i++)
        if (strangers->list[i].pid == pid && *strangers->list[i].name)
            return &strangers->list[i];
    return NULL;
}

static int larger_first(const void *left, const void *right)
{
    const struct stranger *a = left, *b = right;
    return (a->peak < b->peak) - (a->peak > b->peak);
}

void strangers_update(struct strangers *strangers, const json_t *sample, uint64_t unlisted,
                      bool pids_in_doubt)
{
    struct strangers next = {0};
    uint64_t explained = unlisted;
    for (size_t i = 0; i < json_array_size(get(sample, "processes")); i++) {
        const json_t *process = json_array_get(get(sample, "processes"), i);
        struct stranger stranger = {get_int(process, "pid"), UNKNOWN};
        stranger.bytes = stranger.peak = get_int(process, "bytes");
        bool ours = get(process, "keeper") || get(process, "claimed");
        /* One that was named before the doubt arose is real, but gVisor gives every process pid 1.
         */
        const struct stranger *before = named_before(strangers, stranger.pid);
        bool named = get(process, "name") && (!pids_in_doubt || (before && stranger.pid != 1));
        if (ours || named)
            explained += stranger.bytes;
        if (ours || (!named && pids_in_doubt))
            continue; /* the latter may be one of ours under another pid */
        if (named) {
            stranger.uid = get_int(process, "uid");
            copy_text(stranger.name, sizeof stranger.name, get_text(process, "name"));
            stranger.peak = MAX(stranger.bytes, before && stranger.pid != 1 ? before->peak : 0);
            next.bytes += stranger.peak;
        }
        next.computing |= get_bool(process, "compute");
        APPEND(next.list, next.count) = stranger;
    }
    if (get(sample, "used")) {
        uint64_t used = get_int(sample, "used");
        next.unnamed = used - MIN(used, explained);
    } else {
        for (size_t i = 0; i < next.count; i++)
            next.unnamed += *next.list[i].name ? 0 : next.list[i].bytes;
    }
    next.bytes += next.unnamed;
    if (next.count)
        qsort(next.list, next.count, sizeof *next.list, larger_first);
    strangers_free(strangers);
    *strangers = next;
}

void strangers_free(struct strangers *strangers)
{
    free(strangers->list);
    *strangers = (struct strangers){0};
}

static const char *user_of(const struct stranger *stranger)
{
    const struct passwd *entry = stranger->uid == UNKNOWN ? NULL : getpwuid(stranger->uid);
    return entry ? entry->pw_name : NULL;
}

void strangers_describe(struct buffer *out, const struct strangers *strangers)
{
    const struct stranger *largest = strangers->count ? &strangers->list[0] : NULL;
    if (!largest) {
        buffer_printf(out, "processes that the driver does not name hold %s",
                      format_size(strangers->bytes).text);
        return;
    }
    const char *user = user_of(largest);
    buffer_printf(out, "%s (pid %d%s%s)", *largest->name ? largest->name : "another process",
                  largest->pid, user ? ", " : "", user ? user : "");
    if (strangers->count > 1)
        buffer_printf(out, " and %zu more", strangers->count - 1);
    buffer_printf(out, " hold%s %s%s", strangers->count > 1 ? "" : "s",
                  largest->peak > largest->bytes ? "up to " : "",
                  format_size(strangers->bytes).text);
}

json_t *strangers_to_json(const struct strangers *strangers)
{
    json_t *array = json_array();
    for (size_t i = 0; i < strangers->count; i++) {
        const struct stranger *stranger = &strangers->list[i];
        json_t *json = json_object();
        put_int(json, "pid", stranger->pid);
        put_text(json, "name", *stranger->name ? stranger->name : NULL);
        put_text(json, "user", user_of(stranger));
        put(json, "memory", stranger->bytes ? json_integer(stranger->bytes) : NULL);
        json_array_append_new(array, json);
    }
    return array;
}
