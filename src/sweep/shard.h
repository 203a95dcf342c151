/*
 * A shard is one of several parts of a batch, which separate commands run without talking to each
 * other. The parts are disjoint, cover the batch, and differ in size by one trial at most.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Shards 0 and `count` are the same one, so that both 0 to N-1 and 1 to N name every shard once. */
struct shard {
    int64_t number, count;
};

/* Reads "K/N". */
int shard_parse(const char *text, struct shard *shard, struct error *err);

/* Returns how many of a batch's `total` trials belong to the shard. */
int64_t shard_size(struct shard shard, int64_t total);

/* Returns where the shard's trial at `index` is in the whole batch. Both count from 0. */
int64_t shard_trial(struct shard shard, int64_t index);
