/* The first line is the value of --shard, and each other line is one of Slurm's variables. */
#include "scratch.h"

#include <unistd.h>

#include "client/slurm_review.h"

static struct home outside;

static void check_shard(const char *text)
{
    enum { TRIALS = 1000 };
    struct shard shard = {0};
    struct error err = {0};
    if (shard_parse(text, &shard, &err) < 0) {
        require_refusal(&err);
        shard = (struct shard){0};
    } else if (shard_size(shard, TRIALS) > 0) {
        require(shard_trial(shard, shard_size(shard, TRIALS) - 1) < TRIALS);
    }
    if (slurm_check_shard(shard, &err) < 0)
        require_refusal(&err);
    json_t *notices = json_array();
    slurm_warn_of_batch(shard, notices);
    require(json_array_size(notices) <= 1);
    json_decref(notices);
}

/* An allocation never shares the store or the daemon of the machine that it runs on. */
static void check_home(void)
{
    struct home home;
    require(home_locate(&home, NULL) == 0 && home.restarts >= 0);
    require(!home.allocation == streq(home.store, outside.store));
    require(!home.allocation == streq(home.runtime, outside.runtime));
    rmdir(home.runtime);
    home_free(&home);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!outside.root)
        scratch_home(&outside);
    struct strings lines = fuzz_lines(data, size);
    char **inherited = environ;
    struct strings env = {0};
    strings_add_all(&env, environ);
    for (size_t i = 1; i < lines.count; i++)
        if (skip_prefix(lines.items[i], "SLURM_") && strchr(lines.items[i], '='))
            env_put(&env, lines.items[i]);
    environ = env.items;
    check_shard(lines.count ? lines.items[0] : "");
    check_home();
    environ = inherited;
    strings_free(&env);
    strings_free(&lines);
    return 0;
}
