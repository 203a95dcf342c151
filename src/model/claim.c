#include "model/claim.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"

/* Daemons of different releases share a machine, so this name and its fields never change. */
#define PREFIX "berth1/"

enum field { MACHINE, DAEMON, GPU, KIND, AMOUNT, KEY, UID, PID, FIELD_COUNT };

/* This limit is above any real value, and low enough that a sum of claims cannot overflow. */
static const size_t most_digits[FIELD_COUNT] = {8, 8, 12, 2, 11, 16, 8, 7};
#define MOST_MEBIBYTES (UINT64_C(1) << 28)

uint64_t claim_gpu(const char *uuid)
{
    return hash_text(HASH_SEED, uuid) >> 16;
}

void claim_add_name(json_t *names, const struct claim *claim)
{
    char name[sizeof((struct sockaddr_un *)0)->sun_path];
    snprintf(name, sizeof name, PREFIX "%x/%x/%" PRIx64 "/%x/%" PRIx64 "/%" PRIx64 "/%x/%x/",
             claim->machine, claim->daemon, claim->gpu, claim->kind, claim->amount, claim->key,
             claim->uid, claim->pid);
    json_array_append_new(names, json_text(name));
}

static bool parse_name(const char *text, struct claim *claim)
{
    uint64_t fields[FIELD_COUNT];
    for (int field = 0; field < FIELD_COUNT; field++) {
        size_t digits = strspn(text, "0123456789abcdef");
        if (digits == 0 || digits > most_digits[field] || text[digits] != '/')
            return false;
        fields[field] = strtoull(text, NULL, 16);
        text += digits + 1;
    }
    *claim = (struct claim){fields[MACHINE], fields[DAEMON], fields[GPU], fields[KIND],
                            fields[AMOUNT],  fields[KEY],    fields[UID], fields[PID]};
    return claim->kind == CLAIM_WHOLE || claim->kind == CLAIM_WAIT ||
           (claim->kind == CLAIM_SHARE && claim->amount < MOST_MEBIBYTES);
}

static int compare_identities(const struct claim *a, const struct claim *b)
{
    const uint64_t left[] = {a->machine, a->gpu, a->daemon, a->kind, a->key};
    const uint64_t right[] = {b->machine, b->gpu, b->daemon, b->kind, b->key};
    for (size_t i = 0; i < LENGTH(left); i++)
        if (left[i] != right[i])
            return left[i] < right[i] ? -1 : 1;
    return 0;
}

/* A share has two claims while it changes size. The larger one sorts first. */
static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    int order = compare_identities(a, b);
    return order ? order : (a->amount < b->amount) - (a->amount > b->amount);
}

struct claim *claims_parse(const char *text, size_t *count)
{
    struct claim *claims = NULL, claim;
    size_t found = 0;
    while (found < MAX_CLAIMS && (text = strstr(text, " @" PREFIX)))
        if (parse_name(text += strlen(" @" PREFIX), &claim))
            APPEND(claims, found) = claim;
    if (found)
        qsort(claims, found, sizeof *claims, compare_claims);
    *count = 0;
    for (size_t i = 0; i < found; i++)
        if (*count == 0 || compare_identities(&claims[*count - 1], &claims[i]))
            claims[(*count)++] = claims[i];
        else /* A claim is first published before it has a keeper's pid. */
            claims[*count - 1].pid = MAX(claims[*count - 1].pid, claims[i].pid);
    return claims;
}

struct claim *claims_read(size_t *count)
{
    struct buffer text = {0};
    /* The file stays open, because opening it costs as much as reading it for each start. */
    static int table = -1;
    if (table < 0)
        table = open("/proc/net/unix", O_RDONLY | O_CLOEXEC);
    if (lseek(table, 0, SEEK_SET) == 0)
        read_all(table, "the table of sockets", 16 * MIB, &text, NULL);
    struct claim *claims = claims_parse(buffer_text(&text), count);
    buffer_free(&text);
    return claims;
}

/* The socket never listens, so nobody can connect to it. A unique ending prevents a clash. */
static int publish(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t room = sizeof address.sun_path - 1;
    size_t length = snprintf(address.sun_path + 1, room, "%s%08x", name, (unsigned)unique_bits());
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address,
                        offsetof(struct sockaddr_un, sun_path) + 1 + MIN(length, room - 1)) < 0)
        close_fd(&fd);
    return fd;
}

void claims_hold(struct held_claims *held, const json_t *names)
{
    struct held_claims old = *held;
    *held = (struct held_claims){0};
    for (size_t i = 0; i < json_array_size(names); i++) {
        int fd = publish(text_of(json_array_get(names, i)));
        if (fd >= 0)
            APPEND(held->sockets, held->count) = fd;
    }
    for (size_t i = 0; i < old.count; i++)
        close(old.sockets[i]);
    free(old.sockets);
}
