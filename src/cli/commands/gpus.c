#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/table.h"

static char *describe_holders(const json_t *gpu)
{
    struct buffer out = {0};
    const json_t *jobs = get(gpu, "jobs");
    if (get(gpu, "problem"))
        buffer_printf(&out, "; out of service: %s", get_text(gpu, "problem"));
    if (streq(get_text(gpu, "state"), "paused"))
        buffer_add_text(&out, "; paused");
    if (!get_bool(gpu, "allowed"))
        buffer_add_text(&out, "; not yours to use");
    if (get_bool(gpu, "exclusive"))
        buffer_add_text(&out, "; one process only");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        buffer_printf(&out, "%s%s",
                      i                           ? " "
                      : json_array_size(jobs) > 1 ? "; jobs "
                                                  : "; job ",
                      get_text(json_array_get(jobs, i), "id"));
    char *others = describe_others(gpu);
    buffer_printf(&out, "%s%s", *others ? "; " : "", others);
    free(others);
    buffer_drop_front(&out, out.length ? strlen("; ") : 0);
    return buffer_take(&out);
}

static void add_size(struct table *table, const json_t *gpu, const char *key)
{
    table_cell(table, get(gpu, key) ? describe_size(get(gpu, key), "0").text : "unknown");
}

static void print_gpus(const json_t *gpus)
{
    struct table table = {0};
    table_heading(&table, (const char *[]){"GPU", "NAME", "MEMORY", "GRANTED", "OTHERS", "FREE",
                                           "BUSY", "HELD BY", NULL});
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        table_cell(&table, get_text(gpu, "label"));
        table_cell(&table, get_text(gpu, "name"));
        add_size(&table, gpu, "memory_total");
        add_size(&table, gpu, "memory_granted");
        add_size(&table, gpu, "memory_strangers");
        add_size(&table, gpu, "memory_free");
        if (get(gpu, "utilization"))
            table_cell_owned(&table, xasprintf("%" PRId64 "%%", get_int(gpu, "utilization")));
        else
            table_cell(&table, "unknown");
        table_cell_owned(&table, describe_holders(gpu));
    }
    table_print(&table, false);
}

static int gpus(struct invocation *invocation, struct error *err)
{
    json_t *answer = client_gpus(invocation->client, err);
    if (!answer)
        return -1;
    const json_t *driver = get(answer, "driver"), *list = get(answer, "gpus");
    int result = 0;
    if (streq(get_text(driver, "state"), "broken"))
        result = fail(err, "%s", get_text(driver, "problem"));
    else if (has_flag(invocation, "json"))
        print_json(list);
    else if (json_array_size(list) > 0)
        print_gpus(list);
    else
        say("%s; to try berth without a GPU: berth --simulate 4x24G gpus",
            get(driver, "problem") ? get_text(driver, "problem")
                                   : "the NVIDIA driver shows no GPU");
    if (!has_flag(invocation, "json") && invocation->client->home.simulation)
        say("these GPUs are simulated");
    if (!has_flag(invocation, "json") && get_bool(answer, "paused"))
        say("the queue is paused; 'berth resume' starts it again");
    json_decref(answer);
    return result;
}

const struct command command_gpus = {
    .name = "gpus",
    .usage = "",
    .summary = "Show each GPU, and who holds it",
    .details = "GRANTED is what your jobs were promised, OTHERS is what others hold or were "
               "promised, and\n"
               "FREE is what berth could still grant.",
    .example = "berth gpus",
    .flags = (const struct flag[]){JSON_FLAG, {NULL}},
    .run = gpus,
};
