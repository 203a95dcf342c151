/* The input is the arguments of `berth sweep`, one to a line. fuzz_files.c covers its files. */
#include "batch.h"

#include "base/units.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct strings lines = fuzz_lines(data, size), params = {0}, command = {0};
    struct sweep_options options = {.has_seed = true, .sample_seed = size};
    struct strings *list = &params;
    strings_add(&command, "train");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *value;
        if (streq(line, "--"))
            list = &command;
        else if ((value = skip_prefix(line, "--pass=")))
            options.pass = value;
        else if ((value = skip_prefix(line, "--shard=")))
            options.shard = value;
        else if ((value = skip_prefix(line, "--max-trials=")))
            parse_integer("--max-trials", value, 1, INT64_MAX, &options.max_trials, NULL);
        else if (*line != '@') /* An @ would open whatever path the fuzzer made up. */
            strings_add(list, line);
    }
    json_t *notices = json_array();
    for (size_t i = 0; i < params.count; i++)
        warn_of_param(params.items[i], notices);
    json_decref(notices);
    struct error err = {0};
    check_batch(trials_describe_sweep(params.items, command.items, &options, &err), &err);
    strings_free(&command);
    strings_free(&params);
    strings_free(&lines);
    return 0;
}
