#include "cli/submitting.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/output.h"

/* `count` is NULL unless the output is JSON. A failed write ends the listing. */
static int print_planned(json_t *job, void *count, struct error *err)
{
    char *line = describe_command(get(job, "command"));
    if (count)
        print_element(job, count, err);
    else
        puts(line);
    free(line);
    return ferror(stdout) ? -1 : 0;
}

static void print_dry_run(const json_t *answer, bool as_json)
{
    int64_t size = get_int(answer, "size");
    size_t printed = 0;
    submission_each_planned(answer, print_planned, as_json ? &printed : NULL, NULL);
    if (as_json)
        print_array_end(printed);
    say("%" PRId64 " job%s would run, %" PRId64 " at once%s%s; nothing was queued", size,
        plural(size), get_int(answer, "at_once"), get(answer, "limited_by") ? ", limited by " : "",
        get_text(answer, "limited_by"));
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
