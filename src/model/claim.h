/*
 * A claim tells the machine's other daemons that we have leased part of a GPU, or wait for it.
 *
 * A claim is only the name of an abstract Unix socket. Anyone can list those names, nobody can
 * alter another user's, and the kernel removes one when its holder dies. So berth needs no shared
 * folder. It never opens, connects to or signals anything that a claim names.
 */
#pragma once

#include <sys/types.h>

#include "base/json.h"

/* berth ignores any claims beyond this many. */
enum { MAX_CLAIMS = 4096 };

enum claim_kind { CLAIM_WHOLE = 'w', CLAIM_SHARE = 's', CLAIM_WAIT = 'q' };

struct claim {
    uint32_t machine; /* It is 0 for the real machine. Each simulated one has its own. */
    uint32_t daemon;
    uint64_t gpu; /* See claim_gpu(). */
    enum claim_kind kind;
    uint64_t amount; /* A share's size in MiB, or the steady millisecond when a wait began. */
    uint64_t key;    /* The job's key, or the steady millisecond when a wait was renewed. */
    uid_t uid;
    pid_t pid; /* This process's descendants use the lease. */
};

uint64_t claim_gpu(const char *uuid);

/* Adds the claim's name to an array. */
void claim_add_name(json_t *names, const struct claim *claim);

/*
 * Finds the claims in the text of /proc/net/unix, which is untrusted. A claim that both a daemon
 * and its keeper hold is returned once. The claims are sorted, and the caller frees them.
 */
struct claim *claims_parse(const char *text, size_t *count);
struct claim *claims_read(size_t *count);

/* The sockets that publish some claims. A zeroed struct holds none. */
struct held_claims {
    int *sockets;
    size_t count;
};

/* Publishes `names`, which may be NULL, and only then withdraws the claims held before. */
void claims_hold(struct held_claims *held, const json_t *names);
