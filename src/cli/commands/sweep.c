#include <inttypes.h>

#include "base/text.h"
#include "cli/follow.h"
#include "cli/output.h"
#include "cli/submitting.h"
#include "cli/sweep_summary.h"
#include "model/request.h"

static int check_form(const struct invocation *invocation, struct error *err)
{
    const char *first = sweep_params(invocation)[0];
    if (options_value(invocation->options, "file"))
        return 0;
    if (!first)
        return refuse(err,
                      "a sweep needs a parameter, such as lr=0.1,0.01; the form is: berth sweep %s",
                      command_sweep.usage);
    if (!invocation->words && !strpbrk(first, "=@") && strchr(first, '.'))
        return refuse(err, "'%.80s' is not a parameter; to run a sweep file, write --file %.80s",
                      first, first);
    if (!invocation->words)
        return refuse(err, "a sweep needs -- before its command, as in: %s", command_sweep.example);
    return 0;
}

/* The answer's options include those of a sweep file. */
static bool returns_at_once(const struct invocation *invocation, const json_t *answer)
{
    const json_t *options = get(answer, "options");
    return has_flag(invocation, "detach") || options_value(options, "detach") ||
           options_value(options, "hold");
}

static int sweep(struct invocation *invocation, struct error *err)
{
    if (check_form(invocation, err) < 0)
        return -1;
    json_t *answer =
        submit_work(invocation, (struct submission){.params = sweep_params(invocation)}, err);
    const char *id = get_text(answer, "id");
    int code = answer ? 0 : -1;
    if (*id && returns_at_once(invocation, answer)) {
        print_id(invocation, answer);
    } else if (*id) {
        detach_on_interrupt(invocation, id);
        say("sweep %s has %" PRId64 " trial%s%s", id, get_int(answer, "size"),
            plural(get_int(answer, "size")),
            invocation->client->home.simulation ? ", on simulated GPUs" : "");
        code = follow_progress(invocation->client, id, err);
        if (code >= 0 && print_sweep_summary(invocation, answer, err) < 0)
            code = -1;
    }
    json_decref(answer);
    return code;
}

const struct command command_sweep = {
    .name = "sweep",
    .usage = "[OPTIONS] PARAM... -- CMD...",
    .summary = "Run a trial for each combination of parameters, and show the results",
    .details = "A parameter is one of:\n"
               "  lr=0.1,0.01        a list         n=range:1:4               1, 2, 3, 4\n"
               "  x=linspace:0:1:5   even steps     lr=logspace:-4:-1:4       powers of ten\n"
               "  p=uniform:0:1      random         lr=loguniform:1e-5:1e-2   random scale\n"
               "  k=uniform:2:12:1   in steps       n=loguniform:16:512:16    likewise\n"
               "  amp=switch:off:on  a flag or not  @trials.csv, @trials.json one trial a row\n\n"
               "A value goes where the command has {name}, or else at its end as --name=value.\n"
               "{berth.dir} is the trial's own folder, and {berth.id} its id.\n\n"
               "With --file, a W&B sweep file gives the parameters, the command and the method.\n"
               "Any options, parameters or command that you add replace those of the file.",
    .example = "berth sweep window=100,200,300,400 seed=1,2 -- python train.py",
    .flags =
        (const struct flag[]){
            {"file", "FILE", "run a W&B sweep file, such as sweep.yaml", .passed_on = true},
            {"detach", NULL, "print the id and return, without following"},
            DRY_RUN_FLAG,
            JSON_FLAG,
            {NULL},
        },
    .takes = TAKES_REQUEST | TAKES_QUEUE | TAKES_SWEEP | TAKES_WORDS,
    .most_arguments = MANY,
    .run = sweep,
};
