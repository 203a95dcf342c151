/* Hands out simulated device addresses, and finds the block that contains an address. */
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "sim/cuda_core.h"

static void *tree;
static LIST_HEAD(, block) blocks;

/* Addresses are never reused. */
CUdeviceptr reserve_addresses(uint64_t size)
{
    static CUdeviceptr next = FIRST_DEVICE_ADDRESS;
    CUdeviceptr address = ROUND_UP(next, size >= 2 * MIB ? 2 * MIB : ALIGNMENT);
    next = address + size;
    return address;
}

/* Ranges that overlap compare as equal. */
static int compare_ranges(const void *left, const void *right)
{
    const struct block *a = left, *b = right;
    return (a->address >= b->address + b->size) - (b->address >= a->address + a->size);
}

struct block *block_add(struct block block)
{
    struct block *added = malloc(sizeof *added);
    if (!added)
        return NULL;
    *added = block;
    struct block **node = tsearch(added, &tree, compare_ranges);
    if (!node || *node != added) {
        free(added);
        return NULL;
    }
    LIST_INSERT_HEAD(&blocks, added, link);
    return added;
}

struct block *block_find(CUdeviceptr address)
{
    struct block **node = tfind(&(struct block){address, 1}, &tree, compare_ranges);
    return node ? *node : NULL;
}

void block_remove(struct block *block)
{
    tdelete(block, &tree, compare_ranges);
    LIST_REMOVE(block, link);
    if (block->release)
        block->release(block);
    if (block->bytes)
        munmap(block->bytes, block->size);
    free(block);
}

void release_blocks_of(CUcontext context)
{
    for (struct block *block = LIST_FIRST(&blocks), *next; block; block = next) {
        next = LIST_NEXT(block, link);
        if (block->context == context)
            block_remove(block);
    }
}
