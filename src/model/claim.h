/*
 * A claim tells the machine's other daemons what one has promised on a GPU, or is waiting for.
 *
 * It is nothing but the name of an abstract Unix socket. Anyone can list those, nobody can alter
 * another's, and the kernel withdraws one when its holder dies. So there is no shared folder to
 * trust, and nothing that a claim says is ever opened, connected to or signalled.
 */
#pragma once

#include <sys/types.h>

#include "base/json.h"

/* No more than this many are heeded. */
enum { MAX_CLAIMS = 4096 };

enum claim_kind { CLAIM_WHOLE = 'w', CLAIM_SHARE = 's', CLAIM_WAIT = 'q' };

struct claim {
    uint32_t machine; /* 0 for the real one; each simulated machine has its own */
    uint32_t daemon;
    uint64_t gpu; /* see claim_gpu() */
    enum claim_kind kind;
    uint64_t amount; /* a share's MiB; for a wait, the steady millisecond at which it began */
    uint64_t key;    /* the job's; for a wait, the steady millisecond at which it was renewed */
    uid_t uid;
    pid_t pid; /* whose descendants use it */
};

uint64_t claim_gpu(const char *uuid);

/* Adds the claim's name to an array. */
void claim_add_name(json_t *names, const struct claim *claim);

/*
 * Finds the claims in the text of /proc/net/unix, which may say anything. A claim that both a
 * daemon and its keeper hold is given once. They come sorted; the caller frees them.
 */
struct claim *claims_parse(const char *text, size_t *count);
struct claim *claims_read(size_t *count);

/* The sockets that publish some claims. A zeroed struct holds none. */
struct held_claims {
    int *sockets;
    size_t count;
};

/* Publishes `names`, which may be NULL, and only then withdraws those held before. */
void claims_hold(struct held_claims *held, const json_t *names);
