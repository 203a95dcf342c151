/*
 * Keeps a script that sets CUDA_VISIBLE_DEVICES itself on the GPUs that it was leased. The driver
 * reads the variable once, in cuInit(), so that is where it is put right.
 */
#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guard/driver.h"
#include "guard/environment.h"
#include "ledger/ledger.h"

struct device_list {
    int count;
    struct item {
        const char *text;
        int length;
        long index; /* -1 for a UUID */
    } items[LEDGER_MAX_GPUS];
};

/* Stops, as the driver does, at the first item that is neither an index nor a UUID. */
static void parse(const char *text, struct device_list *list)
{
    for (list->count = 0; text && list->count < LEDGER_MAX_GPUS; text += *text == ',') {
        text += strspn(text, " ");
        bool is_index = isdigit((unsigned char)*text);
        if (!is_index && strncmp(text, "GPU-", 4) != 0 && strncmp(text, "MIG-", 4) != 0)
            return;
        list->items[list->count++] =
            (struct item){text, strcspn(text, ", "), is_index ? strtol(text, NULL, 10) : -1};
        text += strcspn(text, ",");
    }
}

static bool contains(const struct device_list *list, struct item wanted)
{
    for (const struct item *item = list->items; item < list->items + list->count; item++)
        if (item->index == wanted.index &&
            (wanted.index >= 0 || strncmp(item->text, wanted.text, wanted.length) == 0))
            return true;
    return false;
}

static bool is_within(const struct device_list *asked, const struct device_list *lease)
{
    struct device_list uuids;
    parse(variable(LEASED_UUIDS), &uuids);
    for (int i = 0; i < asked->count; i++)
        if (!contains(lease, asked->items[i]) && !contains(&uuids, asked->items[i]))
            return false;
    return true;
}

/* Reads each index as a position in the lease. Returns false if any is not one. */
static bool map_positions(const struct device_list *asked, const struct device_list *lease,
                          char *text, size_t size)
{
    size_t length = 0;
    for (int i = 0; i < asked->count; i++) {
        long position = asked->items[i].index;
        if (position < 0 || position >= lease->count || length >= size)
            return false;
        struct item item = lease->items[position];
        length +=
            snprintf(text + length, size - length, "%s%.*s", i ? "," : "", item.length, item.text);
    }
    return length > 0 && length < size;
}

static void confine(void)
{
    const char *leased = variable(LEASED_DEVICES), *set = getenv("CUDA_VISIBLE_DEVICES");
    if (!leased)
        return;
    struct device_list lease, asked;
    parse(leased, &lease);
    parse(set, &asked);

    /* A lease's indices are NVML's, and name other GPUs in any other order. */
    const char *order = getenv("CUDA_DEVICE_ORDER");
    if (lease.count && lease.items[0].index >= 0 && (!order || strcmp(order, "PCI_BUS_ID") != 0))
        setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", true);
    if (set && is_within(&asked, &lease))
        return;

    char mapped[LEDGER_MAX_GPUS * LEDGER_UUID_SIZE];
    const char *value = map_positions(&asked, &lease, mapped, sizeof mapped) ? mapped : leased;
    if (set)
        note("CUDA_VISIBLE_DEVICES=%.100s is outside this job's GPUs; using '%s'", set, value);
    else
        note("CUDA_VISIBLE_DEVICES was unset; using this job's GPUs, '%s'", value);
    setenv("CUDA_VISIBLE_DEVICES", value, true);
}

CUresult cuInit(unsigned int flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, confine);
    return REAL(cuInit)(flags);
}
