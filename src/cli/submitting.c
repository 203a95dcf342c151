#include "cli/submitting.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/output.h"
#include "sweep/trials.h"

static void print_dry_run(const json_t *answer, bool as_json)
{
    struct trials *trials = trials_create(get(answer, "trials"), NULL);
    int64_t size = get_int(answer, "size");
    size_t printed = 0;
    for (int64_t position = 0; position < size && !ferror(stdout); position++) {
        struct strings words = {0};
        int64_t index = trials_index_at(get(answer, "skipped"), position);
        trials_command(trials, index, "{berth.id}", "{berth.dir}", &words);
        json_t *job = json_object();
        put(job, "command", json_from_strings(words.items));
        put(job, "params", trials_params(trials, index));
        char *line = describe_command(get(job, "command"));
        if (as_json)
            print_element(job, &printed, NULL);
        else
            puts(line);
        free(line);
        json_decref(job);
        strings_free(&words);
    }
    if (as_json)
        print_array_end(printed);
    say("%" PRId64 " job%s would run, %" PRId64 " at once%s%s; nothing was queued", size,
        plural(size), get_int(answer, "at_once"), get(answer, "limited_by") ? ", limited by " : "",
        get_text(answer, "limited_by"));
    trials_destroy(trials);
}

json_t *submit_work(struct invocation *invocation, struct submission submission, struct error *err)
{
    submission.options = invocation->options;
    submission.command = invocation->words;
    submission.upload = invocation->upload;
    submission.dry_run = has_flag(invocation, "dry-run");
    json_t *answer = client_submit(invocation->client, &submission, err);
    if (!answer)
        return NULL;
    for (size_t i = 0; i < json_array_size(get(answer, "notices")); i++)
        say("%s", text_of(json_array_get(get(answer, "notices"), i)));
    if (has_option(invocation, "gpus=0") && isatty(STDERR_FILENO))
        say("--gpus 0 is a CPU job; to run on GPU 0, write --devices 0");
    size_t skipped = json_array_size(get(answer, "skipped"));
    if (skipped)
        say("leaving out %zu trial%s that finished before%s", skipped, plural(skipped),
            get_int(answer, "size") ? "" : "; there is nothing left to run");
    if (submission.dry_run)
        print_dry_run(answer, has_flag(invocation, "json"));
    return answer;
}

void print_id(const struct invocation *invocation, const json_t *answer)
{
    if (has_flag(invocation, "json"))
        printf("{\"id\":\"%s\",\"size\":%" PRId64 "}\n", get_text(answer, "id"),
               get_int(answer, "size"));
    else
        puts(get_text(answer, "id"));
    fflush(stdout);
}
