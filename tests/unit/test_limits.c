/* What berth reads of the system's own settings, from made-up copies of /proc, /sys and /etc. */
#include <math.h>

#include "scratch.h"

#include "base/cgroup.h"
#include "base/units.h"
#include "cli/logout.h"

static void cgroup_v2_takes_the_tightest_ancestor(void **state)
{
    scratch_write(state, "proc/self/cgroup", "0::/slurm/job/step\n");
    scratch_write(state, "proc/self/mountinfo",
                  "30 1 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
    scratch_write(state, "cg/slurm/job/step/cpu.max", "max 100000\n");
    scratch_write(state, "cg/slurm/job/step/memory.max", "8589934592\n");
    scratch_write(state, "cg/slurm/job/cpu.max", "250000 100000\n");
    scratch_write(state, "cg/slurm/job/memory.max", "4294967296\n");
    scratch_write(state, "cg/slurm/job/memory.current", "3221225472\n");
    scratch_write(state, "cg/slurm/job/memory.stat", "anon 5\ninactive_file 1073741824\n");
    scratch_write(state, "cg/slurm/memory.max", "max\n");
    struct cgroup_limits limits = cgroup_limits_read(*state, true);
    assert_float_equal(limits.cpus, 2.5, 0);
    assert_int_equal(limits.memory, 4 * GIB);
    assert_int_equal(limits.memory_used, 2 * GIB);
}

static void cgroup_v1_in_a_container_is_found_through_its_mount(void **state)
{
    scratch_write(state, "proc/self/cgroup",
                  "5:cpuset:/\n4:cpu,cpuacct:/box/1\n3:memory:/box/1/in\n0::/\n");
    scratch_write(state, "proc/self/mountinfo",
                  "1 1 0:1 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                  "2 1 0:2 /box/1 /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                  "3 1 0:3 /box/1 /cg/memory rw - cgroup cgroup rw,memory\n");
    scratch_write(state, "cg/cpu/cpu.cfs_quota_us", "50000\n");
    scratch_write(state, "cg/cpu/cpu.cfs_period_us", "100000\n");
    scratch_write(state, "cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
    scratch_write(state, "cg/memory/in/memory.limit_in_bytes", "1073741824\n");
    struct cgroup_limits limits = cgroup_limits_read(*state, false);
    assert_float_equal(limits.cpus, 0.5, 0);
    assert_int_equal(limits.memory, GIB);
}

static void no_cgroup_is_no_limit(void **state)
{
    struct cgroup_limits limits = cgroup_limits_read(*state, true);
    assert_true(isinf(limits.cpus));
    assert_true(limits.memory == UINT64_MAX);
}

static void a_login_manager_that_kills_is_noticed(void **state)
{
    scratch_write(state, "etc/systemd/logind.conf", "[Login]\n#KillUserProcesses=yes\n");
    assert_false(logout_kills_jobs(*state, "user"));
    scratch_write(state, "etc/systemd/logind.conf.d/site.conf",
                  "[Login]\nKillUserProcesses = yes\n");
    assert_true(logout_kills_jobs(*state, "user"));
    assert_false(logout_kills_jobs(*state, "root"));
    scratch_write(state, "etc/systemd/logind.conf.d/z.conf", "KillExcludeUsers=other user\n");
    assert_false(logout_kills_jobs(*state, "user"));
    assert_true(logout_kills_jobs(*state, "root"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(cgroup_v2_takes_the_tightest_ancestor),
        scratch_test(cgroup_v1_in_a_container_is_found_through_its_mount),
        scratch_test(no_cgroup_is_no_limit),
        scratch_test(a_login_manager_that_kills_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
