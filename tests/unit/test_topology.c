/* Tests CPU binding on five real machines, whose hwloc files are not part of this repository. */
#include <stdio.h>
#include <unistd.h>

#include "unit.h"

#include "base/alloc.h"
#include "base/text.h"
#include "machine/topology.h"
#include "sched/sched.h"

static struct gpu gpus[16];

static void load(const char *file, const char *const *buses, int count)
{
    char path[1024];
    snprintf(path, sizeof path, TOPOLOGIES "/%s.xml", file);
    if (access(path, R_OK) < 0) {
        print_message("skipped: %s is absent\n", path);
        skip();
    }
    struct topology *topology = topology_create(path);
    assert_non_null(topology);
    for (int g = 0; g < count; g++) {
        gpus[g] = (struct gpu){.index = g, .slice = UNKNOWN};
        copy_text(gpus[g].bus, sizeof gpus[g].bus, buses[g]);
        topology_place(topology, &gpus[g], &(cpu_set_t){0});
    }
    topology_destroy(topology);
}

static void assert_binding(gpuset lease, const char *allowed, int scope_gpus, const char *expected)
{
    struct machine_view view = {.gpus = gpus};
    struct demand demand = {.allowed_cpus = cpuset_parse(allowed)};
    cpu_set_t bound = sched_bind(&view, &demand, &(struct lease){LEASE_WHOLE, lease}, scope_gpus);
    char *text = cpuset_format(&bound);
    assert_string_equal(text, expected);
    free(text);
}

static void xe8640_binds_to_the_socket_not_the_numa_node(void **state)
{
    load("xe8640-4xh100",
         (const char *[]){"00000000:4E:00.0", "00000000:5F:00.0", "00000000:CB:00.0",
                          "00000000:DB:00.0"},
         4);
    assert_binding(0x1, "0-223", 4, "0-55,112-167");
    assert_binding(0x2, "0-223", 4, "0-55,112-167");
    assert_binding(0x4, "0-223", 4, "56-111,168-223");
    assert_binding(0x9, "0-223", 4, "0-223");
    assert_binding(0x1, "0-223", 1, "0-223"); /* With one GPU, its share is every core. */
    assert_binding(0x8, "0-7", 1, "0-7");     /* The allowed CPUs are on the other socket. */
    assert_binding(0x1, "48-63", 2, "48-55"); /* The allowed CPUs span both sockets. */
    assert_binding(0x1, "54-69", 2, "54-69"); /* Two near cores are less than its half. */
}

static void dgx2_with_fewer_cores_than_gpus(void **state)
{
    load("dgx2h-16xv100",
         (const char *[]){"00000000:34:00.0", "00000000:5E:00.0", "00000000:B7:00.0",
                          "00000000:E7:00.0"},
         4);
    assert_binding(0x1, "0-1,24-25", 16, "0-1");
    assert_binding(0x2, "0-1,24-25", 16, "0-1");
    assert_binding(0x8, "0-1,24-25", 16, "24-25");
    assert_binding(0x4, "1", 16, "1");
}

static void power8_gpus_differ_only_by_domain(void **state)
{
    static const char *const all = "0-1,8-9,16-17,24-25,80-81,88-89,96-97,104-105";
    load("power8-4xp100",
         (const char *[]){"00000002:01:00.0", "00000003:01:00.0", "0000000A:01:00.0",
                          "0000000B:01:00.0"},
         4);
    assert_binding(0x2, all, 4, "0-1,8-9,16-17,24-25");
    assert_binding(0xc, all, 4, "80-81,88-89,96-97,104-105");
}

static void sierra_has_numa_nodes_without_cores(void **state)
{
    load("sierra-4xv100",
         (const char *[]){"00000004:04:00.0", "00000004:05:00.0", "00000035:03:00.0",
                          "00000035:04:00.0"},
         4);
    assert_binding(0x1, "0-175", 4, "0-87");
    assert_binding(0x8, "0-175", 4, "88-175");
    assert_binding(0x8, "0-15", 1, "0-15");
}

static void epyc_gets_its_whole_socket(void **state)
{
    load("epyc7401-4xmi25",
         (const char *[]){"00000000:13:00.0", "00000000:23:00.0", "00000000:53:00.0",
                          "00000000:73:00.0"},
         4);
    assert_binding(0x1, "0-95", 4, "0-23,48-71");
    assert_binding(0x8, "0-95", 4, "24-47,72-95");
}

static void the_drivers_mask_stands_in_where_hwloc_does_not_know_the_gpu(void **state)
{
    load("epyc7401-4xmi25", (const char *[]){"00000000:FE:00.0"}, 1);
    assert_binding(0x1, "0-95", 4, "0-95"); /* With no mask either, the job is not bound. */

    struct topology *topology = topology_create(TOPOLOGIES "/epyc7401-4xmi25.xml");
    cpu_set_t mask = cpuset_parse("6-11,54-59");
    topology_place(topology, &gpus[0], &mask);
    topology_destroy(topology);
    assert_binding(0x1, "0-95", 8, "6-11,54-59");
    assert_binding(0x1, "0-95", 4, "0-23,48-71");
    assert_binding(0x1, "0-5,24-29", 2, "0-5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(xe8640_binds_to_the_socket_not_the_numa_node),
        cmocka_unit_test(dgx2_with_fewer_cores_than_gpus),
        cmocka_unit_test(power8_gpus_differ_only_by_domain),
        cmocka_unit_test(sierra_has_numa_nodes_without_cores),
        cmocka_unit_test(epyc_gets_its_whole_socket),
        cmocka_unit_test(the_drivers_mask_stands_in_where_hwloc_does_not_know_the_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
