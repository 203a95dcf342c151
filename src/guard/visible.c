/*
 * Keeps a script that sets CUDA_VISIBLE_DEVICES on its leased GPUs. The driver reads the variable
 * once, in cuInit(), so the guard corrects it there.
 */
#include "guard/visible.h"

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "guard/driver.h"
#include "guard/environment.h"

#define VISIBLE "CUDA_VISIBLE_DEVICES"

/* The choice made in cuInit(). Python's copy of the environment still shows the original value. */
static struct device_choice at_start;
static atomic_bool started;

/* Like the driver, this stops at the first item that is neither an index nor a UUID. */
static void parse(const char *text, struct device_list *list)
{
    for (list->count = 0; text && list->count < LEDGER_MAX_GPUS; text += *text == ',') {
        text += strspn(text, " ");
        bool is_index = isdigit((unsigned char)*text);
        if (!is_index && strncmp(text, "GPU-", 4) != 0 && strncmp(text, "MIG-", 4) != 0)
            return;
        struct device_name *name = &list->names[list->count++];
        name->index = is_index ? strtol(text, NULL, 10) : -1;
        snprintf(name->text, sizeof name->text, "%.*s", (int)strcspn(text, ", "), text);
        text += strcspn(text, ",");
    }
}

static void parse_asked(struct device_list *asked)
{
    const char *text = getenv(VISIBLE);
    parse(text, asked);
    for (; !text && asked->count < LEDGER_MAX_GPUS; asked->count++)
        asked->names[asked->count] = (struct device_name){asked->count};
}

/* `wanted` may be a prefix of a UUID. */
static bool matches(const struct device_name *name, const struct device_name *wanted)
{
    return name->index == wanted->index &&
           (wanted->index >= 0 || strncmp(name->text, wanted->text, strlen(wanted->text)) == 0);
}

static bool contains(const struct device_list *list, const struct device_name *wanted)
{
    for (int i = 0; i < list->count; i++)
        if (matches(&list->names[i], wanted))
            return true;
    return false;
}

static bool are_same(const struct device_list *one, const struct device_list *other)
{
    for (int i = 0; i < one->count && one->count == other->count; i++)
        if (!matches(&one->names[i], &other->names[i]))
            return false;
    return one->count == other->count;
}

static bool is_within(const struct device_list *asked, const struct device_list *lease)
{
    struct device_list uuids;
    parse(lease_variable(LEASED_UUIDS), &uuids);
    for (int i = 0; i < asked->count; i++)
        if (!contains(lease, &asked->names[i]) && !contains(&uuids, &asked->names[i]))
            return false;
    return true;
}

/*
 * Returns the position in the lease of the GPU that replaces an index. Indices form consecutive
 * groups of the lease's size. A leased index keeps its own GPU, and the other leased GPUs fill the
 * rest of its group in order. Ranks that pick different indices of one group therefore get
 * different GPUs.
 */
static int place_in_lease(const struct device_list *lease, long index)
{
    long first = index - index % lease->count, gaps_before = index - first;
    for (int i = 0; i < lease->count; i++) {
        if (lease->names[i].index == index)
            return i;
        gaps_before -= lease->names[i].index >= first && lease->names[i].index < index;
    }
    for (int i = 0; i < lease->count; i++) {
        long offset = lease->names[i].index - first;
        if ((offset < 0 || offset >= lease->count) && gaps_before-- == 0)
            return i;
    }
    return 0; /* reached only if the lease names a GPU twice */
}

/*
 * Gives as many GPUs as were asked for, up to the size of the lease. A request that begins with a
 * UUID gets the whole lease, because a UUID outside the lease implies no position.
 */
static void choose(const struct device_list *asked, const struct device_list *lease,
                   struct device_list *given)
{
    *given = *lease;
    if (asked->count == 0 || asked->names[0].index < 0)
        return;
    given->count = 0;
    for (int i = 0; i < MIN(asked->count, lease->count); i++) {
        long index = MAX(asked->names[i].index, 0);
        /* If the process gets every leased GPU, only their order has to be chosen. */
        int place = asked->count < lease->count ? place_in_lease(lease, index)
                    : index < lease->count      ? index
                                                : 0;
        for (int next = 0; next < lease->count && contains(given, &lease->names[place]); next++)
            place = next;
        given->names[given->count++] = lease->names[place];
    }
}

/* Returns whether the guard must override the variable. */
static bool decide(const struct device_list *lease, struct device_choice *choice)
{
    parse_asked(&choice->asked);
    bool within = getenv(VISIBLE) && is_within(&choice->asked, lease);
    if (within)
        choice->given = choice->asked;
    else
        choose(&choice->asked, lease, &choice->given);
    return !within;
}

bool device_choice_is_overridden(struct device_choice *choice)
{
    struct device_list lease;
    if (!lease_variable(LEASED_DEVICES))
        return false;
    if (!started) {
        parse(lease_variable(LEASED_DEVICES), &lease);
        return decide(&lease, choice);
    }
    parse_asked(&choice->asked);
    choice->given = at_start.given;
    if (are_same(&choice->asked, &at_start.given))
        choice->asked = at_start.asked;
    return !are_same(&choice->asked, &choice->given);
}

static void join(const struct device_list *list, char *text)
{
    *text = '\0';
    for (int i = 0; i < list->count; i++)
        text = stpcpy(i ? stpcpy(text, ",") : text, list->names[i].text);
}

static void confine_to_lease(void)
{
    const char *leased = lease_variable(LEASED_DEVICES), *set = getenv(VISIBLE);
    if (!leased)
        return;
    struct device_list lease;
    parse(leased, &lease);

    /* A lease uses NVML's indices, which match CUDA's only in PCI bus order. */
    const char *order = getenv("CUDA_DEVICE_ORDER");
    if (lease.count && lease.names[0].index >= 0 && (!order || strcmp(order, "PCI_BUS_ID") != 0))
        setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", true);
    if (decide(&lease, &at_start)) {
        char value[sizeof at_start.given];
        join(&at_start.given, value);
        if (set)
            print_warning(VISIBLE "=%.100s is outside this job's GPUs; using '%s'", set, value);
        else
            print_warning(VISIBLE " was unset; using this job's GPUs, '%s'", value);
        setenv(VISIBLE, value, true);
    }
    started = true;
}

CUresult cuInit(unsigned int flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, confine_to_lease);
    return REAL(cuInit)(flags);
}
