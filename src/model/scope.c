#include "model/scope.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"

const struct field scope_fields[] = {
    FIELD(scope, visible_devices, TEXT, OPTIONAL),
    FIELD(scope, by_bus, BOOL, OPTIONAL),
    FIELD(scope, in_slurm, BOOL, OPTIONAL),
    FIELD(scope, slurm_step, TEXT, OPTIONAL),
    FIELD(scope, finds_mps, BOOL, OPTIONAL),
    FIELD(scope, denied_minors, UINT64, OPTIONAL),
    FIELD(scope, cpus, CPUS, REQUIRED),
    FIELD(scope, cpu_quota, INT, REQUIRED),
    FIELD(scope, host_mem, UINT64, REQUIRED),
    FIELD(scope, lease, TEXT, OPTIONAL),
    FIELD(scope, namespaces, UINT64, REQUIRED),
    {NULL},
};

json_t *scope_to_json(const struct scope *scope)
{
    return record_encode(scope_fields, scope, NULL);
}

int scope_from_json(struct scope *scope, const json_t *json, struct error *err)
{
    *scope = (struct scope){0};
    return record_decode(scope_fields, json, scope, err);
}

void scope_free(struct scope *scope)
{
    record_free(scope_fields, scope);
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
