/* Compares a batch with the shape of the Slurm job that submits it: its tasks, nodes and array. */
#pragma once

#include "base/json.h"
#include "sweep/shard.h"

/* Refuses a shard that is plainly the same in every task of the step. */
int slurm_check_shard(struct shard shard, struct error *err);

/*
 * Adds at most one line to `notices`, if trials may run twice or nodes stay idle. The shard's count
 * is 0 if none was given.
 */
void slurm_warn_of_batch(struct shard shard, json_t *notices);
