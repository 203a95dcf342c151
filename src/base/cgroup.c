#include "base/cgroup.h"

#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/strings.h"
#include "base/text.h"
#include "base/units.h"

/* Reads a number, or the one after `key` in a file of pairs. Returns false for "max" and -1. */
static bool read_number(const char *folder, const char *name, const char *key, uint64_t *value)
{
    char path[PATH_MAX + 32], text[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    const char *at = read_short_file(path, text, sizeof text) == 0 ? strstr(text, key) : NULL;
    if (!at || *(at += strlen(key)) < '0' || *at > '9')
        return false;
    *value = strtoull(at, NULL, 10);
    return true;
}

static void read_cpu(const char *folder, bool v2, struct cgroup_limits *limits)
{
    uint64_t quota, period;
    if (read_number(folder, v2 ? "cpu.max" : "cpu.cfs_quota_us", "", &quota) &&
        read_number(folder, v2 ? "cpu.max" : "cpu.cfs_period_us", v2 ? " " : "", &period) && period)
        limits->cpus = MIN(limits->cpus, (double)quota / period);
}

static void read_memory(const char *folder, bool v2, bool with_use, struct cgroup_limits *limits)
{
    uint64_t limit, used = 0, cache = 0;
    if (!read_number(folder, v2 ? "memory.max" : "memory.limit_in_bytes", "", &limit) ||
        limit >= MIN(limits->memory, UINT64_C(1) << 62))
        return;
    limits->memory = limit;
    if (with_use) {
        read_number(folder, v2 ? "memory.current" : "memory.usage_in_bytes", "", &used);
        read_number(folder, "memory.stat", v2 ? "inactive_file " : "total_inactive_file ", &cache);
        limits->memory_used = used - MIN(cache, used);
    }
}

static bool has_item(const char *list, const char *item)
{
    for (const char *at = list; (at = strstr(at, item)); at++)
        if ((at == list || at[-1] == ',') && strchr(",", at[strlen(item)]))
            return true;
    return false;
}

/*
 * Finds a group's folder from the lines of mountinfo. Returns the length of its mount point, or 0.
 * In a container the mount holds only part of the tree, so its root is removed from the path.
 */
static int find_folder(const struct strings *mounts, const char *root, const char *controller,
                       const char *group, char folder[PATH_MAX])
{
    for (size_t i = 0; i < mounts->count; i++) {
        const char *line = mounts->items[i];
        char top[1024], point[1024];
        if (!strstr(line, controller ? " - cgroup " : " - cgroup2 ") ||
            (controller && !has_item(strrchr(line, ' ') + 1, controller)) ||
            sscanf(line, "%*s %*s %*s %1023s %1023s", top, point) != 2)
            continue;
        const char *below = streq(top, "/") ? group : skip_prefix(group, top);
        snprintf(folder, PATH_MAX, "%s%s%s", root, point, below && !streq(below, "/") ? below : "");
        return strlen(root) + strlen(point);
    }
    return 0;
}

static void read_lines(const char *root, const char *name, struct strings *lines)
{
    struct buffer text = {0};
    char *path = xasprintf("%s/proc/self/%s", root, name);
    read_file(path, 64 * MIB, &text, NULL);
    strings_split(lines, buffer_text(&text), "\n");
    free(path);
    buffer_free(&text);
}

struct cgroup_limits cgroup_limits_read(const char *root, bool with_use)
{
    struct cgroup_limits limits = {.cpus = INFINITY, .memory = UINT64_MAX};
    struct strings groups = {0}, mounts = {0};
    read_lines(root, "cgroup", &groups);
    read_lines(root, "mountinfo", &mounts);
    for (size_t i = 0; i < groups.count; i++) {
        char *controllers = strchr(groups.items[i], ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        bool v2 = !*controllers;
        bool cpu = v2 || has_item(controllers, "cpu"),
             memory = v2 || has_item(controllers, "memory");
        if (!cpu && !memory)
            continue;
        char folder[PATH_MAX];
        int top = find_folder(&mounts, root, v2 ? NULL : cpu ? "cpu" : "memory", group, folder);
        /* The limits of every ancestor apply too. */
        for (char *end = folder + (top ? strlen(folder) : 0); top && end && end - folder >= top;
             end = strrchr(folder, '/')) {
            *end = '\0';
            if (cpu)
                read_cpu(folder, v2, &limits);
            if (memory)
                read_memory(folder, v2, with_use, &limits);
        }
    }
    strings_free(&groups);
    strings_free(&mounts);
    return limits;
}
