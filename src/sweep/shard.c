/*
 * Trials are dealt in rounds of one to each shard, and each round begins with another shard. If all
 * began with the same one, two shards of `lr=1,2,3 model=small,big` would each get a single model.
 */
#include "sweep/shard.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SHARDS_MAX 100000000

/* A number that is too large is read as the largest, which is out of range too. */
static const char *scan_number(const char *text, int64_t *number)
{
    size_t digits = strspn(text, "0123456789");
    *number = strtoll(text, NULL, 10);
    return digits ? text + digits : NULL;
}

int shard_parse(const char *text, struct shard *shard, struct error *err)
{
    const char *slash = scan_number(text, &shard->number);
    const char *end = slash && *slash == '/' ? scan_number(slash + 1, &shard->count) : NULL;
    if (!end || *end)
        return refuse(err, "--shard needs K/N, such as 2/4 for the second of four, not '%.80s'%s",
                      text,
                      slash && end ? "" : "; if a variable gives K or N, check that it is set");
    if (shard->count < 1 || shard->count > SHARDS_MAX)
        return refuse(err, "--shard %.80s: N must be from 1 to %d", text, SHARDS_MAX);
    if (shard->number > shard->count)
        return refuse(err,
                      "--shard %.80s: K is greater than N; number the shards from 0 to %" PRId64
                      ", or from 1 to %" PRId64,
                      text, shard->count - 1, shard->count);
    return 0;
}

static int64_t place_in_round(struct shard shard, int64_t round)
{
    return (shard.number + round % shard.count) % shard.count;
}

int64_t shard_size(struct shard shard, int64_t total)
{
    int64_t rounds = total / shard.count;
    return rounds + (place_in_round(shard, rounds) < total % shard.count);
}

int64_t shard_trial(struct shard shard, int64_t index)
{
    return index * shard.count + place_in_round(shard, index);
}
