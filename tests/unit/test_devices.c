#include "unit.h"

#include "base/alloc.h"
#include "machine/machine.h"
#include "model/devices.h"

/* Three cards, of which CUDA calls the last the fastest, and a fourth in two slices. */
static const struct gpu gpus[] = {
    {"GPU-aa11", "GPU-aa11", .index = 0, .slice = UNKNOWN, .cuda_rank = 1},
    {"GPU-aa22", "GPU-aa22", .index = 1, .slice = UNKNOWN, .cuda_rank = 2},
    {"GPU-bb33", "GPU-bb33", .index = 2, .slice = UNKNOWN, .cuda_rank = 0},
    {"MIG-dd01", "GPU-cc44", .index = 3, .slice = 0, .gpu_instance = 5, .cuda_rank = 3},
    {"MIG-dd02", "GPU-cc44", .index = 3, .slice = 1, .gpu_instance = 6, .cuda_rank = 3},
};
#define ALL 0x1f

static void the_variable_is_read_as_cuda_reads_it(void **state)
{
    static const struct {
        const char *list;
        gpuset visible;
    } cases[] = {
        {NULL, ALL},         {"", 0},
        {"2,1", 0x6},        {"0,2,-1,1", 0x5},
        {"0,9,1", 0x1},      {"-1", 0},
        {"0,0", 0},          {"0, 1", 0x3},
        {"1gpu2,2x", 0x6},   {"GPU-bb", 0x4},
        {"GPU-aa", 0},       {"GPU-aa2,GPU-aa11", 0x3},
        {"0,GPU-bb33", 0x1}, {"GPU-bb33,0", 0x4},
        {"MIG-dd02", 0x10},  {"MIG-GPU-cc44/5/0", 0x8},
        {"3", 0x18},         {"NoDevFiles", 0},
        {"0,", 0x1},         {",0", 0},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        if (devices_visible(gpus, ALL, cases[i].list, true) != cases[i].visible)
            fail_msg("CUDA_VISIBLE_DEVICES=%s", cases[i].list);
}

static void indices_follow_cudas_order_and_skip_what_it_cannot_open(void **state)
{
    assert_int_equal(devices_visible(gpus, ALL, "0", false), 0x4);
    assert_int_equal(devices_visible(gpus, ALL, "1,2", false), 0x3);
    assert_int_equal(devices_visible(gpus, 0x6, "0", true), 0x2);
}

static void a_users_list_must_name_something(void **state)
{
    struct error err;
    gpuset set;
    assert_int_equal(devices_parse(gpus, ALL, "0, GPU-bb,3:1", &set, &err), 0);
    assert_int_equal(set, 0x15);
    assert_int_equal(devices_parse(gpus, ALL, "3", &set, &err), 0);
    assert_int_equal(set, 0x18);
    assert_int_equal(devices_parse(gpus, ALL, "0,7", &set, &err), -1);
    assert_contains(err.text, "'7' does not name one GPU; this machine has 0,1,2,3:0,3:1");
    assert_int_equal(devices_parse(gpus, ALL, "GPU-aa", &set, &err), -1);
}

static void scope_obeys_slurm_and_device_cgroups(void **state)
{
    static struct machine machine = {.count = 3, .present = 0x7};
    for (int g = 0; g < machine.count; g++) {
        machine.gpus[g] = gpus[g];
        machine.gpus[g].minor = 2 - g;
    }
    assert_int_equal(machine_scope(&machine, &(struct scope){0}), 0x7);
    assert_int_equal(machine_scope(&machine, &(struct scope){.in_slurm = true}), 0);
    struct scope step = {
        .visible_devices = "0", .by_bus = true, .in_slurm = true, .denied_minors = 1 << 2};
    assert_int_equal(machine_scope(&machine, &step), 0x2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_variable_is_read_as_cuda_reads_it),
        cmocka_unit_test(indices_follow_cudas_order_and_skip_what_it_cannot_open),
        cmocka_unit_test(a_users_list_must_name_something),
        cmocka_unit_test(scope_obeys_slurm_and_device_cgroups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
