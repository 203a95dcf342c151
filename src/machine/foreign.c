#include "machine/foreign.h"

#include <pwd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "model/gpu.h"

static const struct foreign_process *named_before(const struct foreign_usage *foreign, pid_t pid)
{
    for (size_t i = 0; i < foreign->count; i++)
        if (foreign->list[i].pid == pid && *foreign->list[i].name)
            return &foreign->list[i];
    return NULL;
}

static int larger_first(const void *left, const void *right)
{
    const struct foreign_process *a = left, *b = right;
    return (a->peak < b->peak) - (a->peak > b->peak);
}

void foreign_usage_update(struct foreign_usage *foreign, const json_t *sample, uint64_t unlisted,
                          bool pids_in_doubt)
{
    struct foreign_usage next = {0};
    uint64_t explained = unlisted;
    for (size_t i = 0; i < json_array_size(get(sample, "processes")); i++) {
        const json_t *process = json_array_get(get(sample, "processes"), i);
        struct foreign_process entry = {get_int(process, "pid"), UNKNOWN};
        entry.bytes = entry.peak = get_int(process, "bytes");
        bool ours = get(process, "keeper") || get(process, "claimed");
        /* A process named before the doubt arose is real, except that gVisor gives all pid 1. */
        const struct foreign_process *earlier = named_before(foreign, entry.pid);
        bool named = get(process, "name") && (!pids_in_doubt || (earlier && entry.pid != 1));
        if (ours || named)
            explained += entry.bytes;
        if (ours || (!named && pids_in_doubt))
            continue; /* An unnamed process may be one of ours under another pid. */
        if (named) {
            entry.uid = get_int(process, "uid");
            copy_text(entry.name, sizeof entry.name, get_text(process, "name"));
            entry.peak = MAX(entry.bytes, earlier && entry.pid != 1 ? earlier->peak : 0);
            next.bytes += entry.peak;
        }
        next.computing |= get_bool(process, "compute");
        APPEND(next.list, next.count) = entry;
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
    foreign_usage_free(foreign);
    *foreign = next;
}

void foreign_usage_free(struct foreign_usage *foreign)
{
    free(foreign->list);
    *foreign = (struct foreign_usage){0};
}

static const char *user_of(const struct foreign_process *entry)
{
    const struct passwd *user = entry->uid == UNKNOWN ? NULL : getpwuid(entry->uid);
    return user ? user->pw_name : NULL;
}

void foreign_usage_describe(struct buffer *out, const struct foreign_usage *foreign)
{
    const struct foreign_process *largest = foreign->count ? &foreign->list[0] : NULL;
    if (!largest) {
        buffer_printf(out, "processes that the driver does not name hold %s",
                      format_size(foreign->bytes).text);
        return;
    }
    const char *user = user_of(largest);
    buffer_printf(out, "%s (pid %d%s%s)", *largest->name ? largest->name : "another process",
                  largest->pid, user ? ", " : "", user ? user : "");
    if (foreign->count > 1)
        buffer_printf(out, " and %zu more", foreign->count - 1);
    buffer_printf(out, " hold%s %s%s", foreign->count > 1 ? "" : "s",
                  largest->peak > largest->bytes ? "up to " : "", format_size(foreign->bytes).text);
}

json_t *foreign_usage_to_json(const struct foreign_usage *foreign)
{
    json_t *array = json_array();
    for (size_t i = 0; i < foreign->count; i++) {
        const struct foreign_process *entry = &foreign->list[i];
        json_t *json = json_object();
        put_int(json, "pid", entry->pid);
        put_text(json, "name", *entry->name ? entry->name : NULL);
        put_text(json, "user", user_of(entry));
        put(json, "memory", entry->bytes ? json_integer(entry->bytes) : NULL);
        json_array_append_new(array, json);
    }
    return array;
}
