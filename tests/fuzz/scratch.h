/* A state folder for a target that needs one. It is removed when the process exits. */
#pragma once

#include "fuzz.h"

#include "base/files.h"
#include "model/home.h"

static char scratch[] = "/tmp/berth-fuzz-XXXXXX";

static inline void remove_scratch(void)
{
    remove_tree(scratch, NULL);
}

/* Call it once. */
static inline void scratch_home(struct home *home)
{
    require(mkdtemp(scratch) && atexit(remove_scratch) == 0);
    setenv("BERTH_HOME", scratch, 1);
    setenv("BERTH_RUNTIME_DIR", scratch, 1);
    setenv("BERTH_SIMULATE", "2x24G", 1); /* so that real daemons' claims are not its concern */
    unsetenv("BERTH_SIM_DIR");
    unsetenv("SLURM_JOB_ID");
    require(home_locate(home, NULL) == 0 && home_check(home, NULL) == 0);
}
