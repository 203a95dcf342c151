#include "model/scope.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"

json_t *scope_to_json(const struct scope *scope)
{
    json_t *json = json_object();
    put_text(json, "visible_devices", scope->visible_devices);
    put_bool(json, "by_bus", scope->by_bus);
    put_bool(json, "in_slurm", scope->in_slurm);
    put_bool(json, "finds_mps", scope->finds_mps);
    put_int(json, "denied_minors", scope->denied_minors);
    put(json, "cpus", json_cpuset(&scope->cpus));
    put_int(json, "cpu_quota", scope->cpu_quota);
    put_int(json, "host_mem", scope->host_mem);
    put_text(json, "lease", scope->lease);
    put_int(json, "namespaces", scope->namespaces);
    return json;
}

static char *copy_member(const json_t *json, const char *key)
{
    return get(json, key) ? xstrdup(get_text(json, key)) : NULL;
}

void scope_from_json(struct scope *scope, const json_t *json)
{
    *scope = (struct scope){
        .visible_devices = copy_member(json, "visible_devices"),
        .by_bus = get_bool(json, "by_bus"),
        .in_slurm = get_bool(json, "in_slurm"),
        .finds_mps = get_bool(json, "finds_mps"),
        .denied_minors = get_int(json, "denied_minors"),
        .cpus = cpuset_parse(get_text(json, "cpus")),
        .cpu_quota = get_int(json, "cpu_quota"),
        .host_mem = get_int(json, "host_mem"),
        .lease = copy_member(json, "lease"),
        .namespaces = get_int(json, "namespaces"),
    };
}

void scope_free(struct scope *scope)
{
    free(scope->visible_devices);
    free(scope->lease);
    *scope = (struct scope){0};
}

uint64_t own_namespaces(void)
{
    static const char *const paths[] = {"/proc/self/ns/mnt", "/proc/self/ns/net",
                                        "/proc/self/ns/pid", "/proc/self/ns/user"};
    uint64_t hash = HASH_SEED;
    for (size_t i = 0; i < LENGTH(paths); i++) {
        struct stat info;
        if (stat(paths[i], &info) == 0)
            hash = hash_bytes(hash, &info.st_ino, sizeof info.st_ino);
    }
    return hash;
}
