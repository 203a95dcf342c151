/* The input is a W&B sweep file. It is read alone, and then with overriding options. */
#include "batch.h"

#include "sweep/halving.h"
#include "sweepfile/sweep_file.h"

static const struct request_option *const tables[] = {request_options, objective_options, NULL};

/* The client takes these two for itself. */
static int parse_request(struct request *request, const json_t *file, struct error *err)
{
    json_t *options = json_array(), *option;
    size_t i;
    json_array_foreach (get(file, "options"), i, option)
        if (!skip_prefix(text_of(option), "pass=") && !skip_prefix(text_of(option), "max-trials="))
            json_array_append(options, option);
    int result = request_parse(request, options, err);
    json_decref(options);
    return result;
}

/* Options may conflict in `berth:`, but what W&B's keys become must be valid as it stands. */
static void check_file(json_t *file, const char *text)
{
    struct request request;
    struct error err = {0};
    struct strings command = {0};
    bool has_own_options = strstr(text, "berth") || strchr(text, '\\');
    if (parse_request(&request, file, &err) < 0) {
        require(has_own_options);
        sweep_file_blame(file, &err);
        require_refusal(&err);
    }
    require(has_own_options || rungs_parse(request.rungs, &(struct rungs){0}, NULL) == 0);
    json_to_strings(get(file, "command"), &command);
    struct sweep_options options = {
        .axes = get(file, "axes"), .agent = get(file, "agent"), .search = request.optimize};
    json_t *description = trials_describe_sweep(NULL, command.items, &options, &err);
    if (description)
        require(sweep_file_settle(file, description,
                                  &(struct sweep_site){&request, "/", .dry_run = true}, NULL) == 0);
    check_batch(description, &err);
    strings_free(&command);
    request_free(&request);
}

static void read_file_with(char *text, const struct sweep_overrides *overrides)
{
    struct error err = {0};
    json_t *file = sweep_file_parse(&(struct input){"in.yaml", text}, overrides, &err);
    if (!file) {
        require(skip_prefix(err.text, "in.yaml, line ") || skip_prefix(err.text, "in.yaml is "));
        require_refusal(&err);
        return;
    }
    json_t *sent = round_trip(file);
    check_file(sent, text);
    json_decref(sent);
    json_decref(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    json_t *options = json_from_strings((char *[]){"gpus=0.5", "optimize=a:max", "env=A=1", NULL});
    json_t *axes = trials_describe_axes((char *[]){"lr=1,x", "opt.b=switch:on:off", NULL}, NULL);
    read_file_with(text, &(struct sweep_overrides){.tables = tables});
    read_file_with(text,
                   &(struct sweep_overrides){options, axes, (char *[]){"t", "{a}", NULL}, tables});
    json_decref(options);
    json_decref(axes);
    free(text);
    return 0;
}
