/* A command line, with an argument on each line. It is read, and no command runs. */
#include "fuzz.h"

#include "cli/command.h"
#include "client/options.h"
#include "model/request.h"
#include "sweep/halving.h"

static void check_rungs(const char *text)
{
    struct rungs rungs;
    struct error err = {0};
    if (rungs_parse(text, &rungs, &err) < 0) {
        require_refusal(&err);
        return;
    }
    require(rungs.factor >= HALVING_LEAST_FACTOR && rungs.steps[0] > 0);
    for (size_t i = 0; rungs.steps[i] != INT64_MAX; i++)
        require(i < HALVING_MAX_RUNGS && rungs.steps[i] < rungs.steps[i + 1]);
}

/* The daemon and other machines read resolved options again, at other times. */
static void check_options(const json_t *options)
{
    struct error err = {0};
    json_t *resolved = options_resolve(NULL, options, &err);
    if (!resolved) {
        require_refusal(&err);
        return;
    }
    json_t *again = options_resolve(NULL, resolved, &err);
    require(json_array_size(resolved) == json_array_size(options) && json_equal(resolved, again));
    check_rungs(options_value(resolved, "rungs"));
    json_decref(again);
    json_decref(resolved);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct strings lines = fuzz_lines(data, size);
    struct invocation invocation;
    struct error err = {0};
    if (invocation_parse(&invocation, lines.count ? lines.items : (char *[]){NULL}, &err) < 0) {
        require_refusal(&err);
    } else if (invocation.command && !has_flag(&invocation, "help")) {
        int count = invocation.arguments.count;
        require(count >= invocation.command->least_arguments &&
                count <= invocation.command->most_arguments);
        require(!invocation.words || invocation.command->takes & TAKES_WORDS);
        check_options(invocation.options);
    }
    invocation_free(&invocation);
    strings_free(&lines);
    return 0;
}
