/* Samples the host's free RAM, shared memory and CPU time, and the use of each job's processes. */
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cgroup.h"
#include "base/files.h"
#include "base/map.h"
#include "machine/probe.h"

static uint64_t meminfo(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return at ? strtoull(at + strlen(key), NULL, 10) * KIB : 0;
}

static void add_memory(json_t *host, const struct cgroup_limits *limits)
{
    char text[4096] = "";
    read_short_file("/proc/meminfo", text, sizeof text);
    uint64_t spare = limits->memory - MIN(limits->memory_used, limits->memory);
    put_int(host, "mem_total", MIN(meminfo(text, "MemTotal:"), limits->memory));
    put_int(host, "mem_available", MIN(meminfo(text, "MemAvailable:"), spare));
    struct statvfs shm;
    if (statvfs("/dev/shm", &shm) == 0) {
        put_int(host, "shm_total", shm.f_blocks * shm.f_frsize);
        put_int(host, "shm_free", shm.f_bavail * shm.f_frsize);
    }
}

/* Returns idle seconds for each CPU, since only the daemon knows which ones a job may use. */
static json_t *idle_seconds(void)
{
    json_t *idle = json_object();
    struct buffer text = {0};
    read_file("/proc/stat", MIB, &text, NULL);
    for (char *at = text.data; at && (at = strstr(at, "\ncpu"));) {
        char cpu[16];
        snprintf(cpu, sizeof cpu, "%ld", strtol(at + 4, &at, 10));
        double ticks[5]; /* User, nice, system, idle and I/O wait. */
        for (size_t i = 0; i < LENGTH(ticks); i++)
            ticks[i] = strtoull(at, &at, 10);
        put_real(idle, cpu, (ticks[3] + ticks[4]) / sysconf(_SC_CLK_TCK));
    }
    buffer_free(&text);
    return idle;
}

static json_t *sum_trees(const json_t *keepers)
{
    json_t *trees = json_object(), *keeper;
    struct map tree_of = {0}, by_pid = {0};
    size_t count, i;
    json_array_foreach (keepers, i, keeper) {
        char key[24];
        snprintf(key, sizeof key, "%d", (int)json_integer_value(keeper));
        put(trees, key, json_object());
        map_put(&tree_of, json_integer_value(keeper), get(trees, key));
    }
    struct process *all = process_list(&count);
    for (i = 0; i < count; i++)
        map_put(&by_pid, all[i].pid, &all[i]);
    for (i = 0; i < count; i++) {
        json_t *tree = NULL;
        const struct process *above = &all[i];
        for (size_t depth = 0; above && !tree && depth < count; depth++) {
            tree = map_get(&tree_of, above->parent);
            above = map_get(&by_pid, above->parent);
        }
        if (!tree)
            continue;
        put_real(tree, "cpu_seconds", get_real(tree, "cpu_seconds") + all[i].cpu_seconds);
        put_int(tree, "rss", get_int(tree, "rss") + all[i].rss);
    }
    free(all);
    map_free(&tree_of);
    map_free(&by_pid);
    return trees;
}

json_t *sample_host(const json_t *keepers)
{
    json_t *host = json_object();
    struct cgroup_limits limits = cgroup_limits_read("", true);
    add_memory(host, &limits);
    put(host, "idle_seconds", idle_seconds());
    put(host, "trees", sum_trees(keepers));
    return host;
}
