/*
 * The first idle GPU gets every check. The others get the checks whose result can differ between
 * GPUs. Those run while the frameworks load on the first GPU.
 */
#include "selftest/plan.h"

#include "base/alloc.h"
#include "base/text.h"
#include "selftest/choice.h"
#include "selftest/frameworks.h"
#include "selftest/redact.h"

struct plan {
    struct session *session;
    struct target targets[MAX_GPUS];
    int count;
    bool tried;              /* some promise passed or failed */
    struct error first_skip; /* why the first check was skipped */
};

static void send_machine(struct session *session, const json_t *machine)
{
    static const char *const keys[] = {"label",     "name",  "memory_total", "memory_strangers",
                                       "exclusive", "spared"};
    json_t *message = json_object(), *gpus = json_array();
    for (size_t i = 0; i < json_array_size(get(machine, "gpus")); i++) {
        const json_t *gpu = json_array_get(get(machine, "gpus"), i);
        json_t *shown = json_object();
        for (size_t k = 0; k < LENGTH(keys); k++)
            put(shown, keys[k], json_incref(get(gpu, keys[k])));
        json_array_append_new(gpus, shown);
    }
    put(message, "driver", json_incref(get(get(machine, "driver"), "version")));
    put(message, "gpus", gpus);
    channel_send(&session->caller, message);
}

static void send_result(struct plan *plan, const struct target *target, const char *name,
                        int result, const struct error *note)
{
    json_t *message = json_object();
    put_text(message, "gpu", target->label);
    put_text(message, "name", name);
    put_text(message, "result",
             result == PASSED   ? "passed"
             : result == FAILED ? "failed"
                                : "skipped");
    put_text(message, "text", note->text);
    channel_send(&plan->session->caller, message);
    plan->tried |= result == FAILED || (result == PASSED && !streq(name, driver_checks[0].name));
    if (result == SKIPPED && !*plan->first_skip.text)
        plan->first_skip = *note;
}

/* A failure becomes a skip if the time ran out, or if other programs changed the GPU's usage. */
static int run_check(struct target *target, const struct check *check, struct error *note)
{
    int result = target_prepare(target, check->flags & SAME_JOB, note);
    if (result != PASSED || (result = check->run(target, check, note)) != FAILED)
        return result;
    if (session_is_late(target->session))
        return skip(note, OUT_OF_TIME);
    if (target->driver_failed && check != driver_checks)
        fail(note, "%s, but only under the guard; " CURE_WHOLE, note->text);
    test_job_quote(&target->job, note);
    return target_was_disturbed(target) ? skip(note, NOT_IDLE) : FAILED;
}

/* Runs the driver check, whose measurements the other checks need. */
static bool is_ready(struct plan *plan, struct target *target)
{
    struct error note;
    int result = run_check(target, &driver_checks[0], &note);
    send_result(plan, target, driver_checks[0].name, result, &note);
    return result == PASSED;
}

/* Runs those checks after the first that have all of `flags`. */
static void check_promises(struct plan *plan, struct target *target, unsigned flags)
{
    for (const struct check *check = driver_checks + 1; check->name; check++) {
        struct error note;
        if ((check->flags & flags) == flags)
            send_result(plan, target, check->name, run_check(target, check, &note), &note);
    }
    target_stop(target);
}

static void check_briefly(struct plan *plan, struct target *target)
{
    const struct profile *model = NULL;
    for (const struct target *like = plan->targets; like < target; like++)
        if (like->profile.known &&
            streq(get_text(like->gpu, "name"), get_text(target->gpu, "name")) &&
            get_int(target->gpu, "memory_free") >= like->profile.share + like->profile.room)
            model = &like->profile;
    if (model) {
        target->profile = *model;
        json_incref(model->unsupported);
    } else if (!is_ready(plan, target)) {
        return;
    }
    check_promises(plan, target, EACH_GPU);
}

static void check_all(struct plan *plan)
{
    struct target *first = plan->targets, *end = plan->targets + plan->count;
    while (first < end && !is_ready(plan, first))
        first++;
    if (first == end)
        return;
    check_promises(plan, first, 0);

    struct framework frameworks[FRAMEWORK_COUNT];
    frameworks_start(frameworks, first);
    for (struct target *other = first + 1; other < end; other++)
        check_briefly(plan, other);
    for (int i = 0; i < FRAMEWORK_COUNT; i++)
        framework_finish(&frameworks[i]);
    for (struct framework *each = frameworks; each < frameworks + FRAMEWORK_COUNT; each++) {
        framework_confirm(each);
        send_result(plan, first, each->name, each->result, &each->note);
    }
}

int plan_run(struct session *session, struct error *err)
{
    struct plan *plan = xcalloc(1, sizeof *plan);
    json_t *machine = client_gpus(session->user_client, err), *gpu;
    int result = machine ? choose_gpus(session->user_client, machine, err) : -1;
    if (machine)
        send_machine(session, machine);
    if (result < 0) {
        if (!machine || get(get(machine, "driver"), "problem"))
            redact(err);
        goto out;
    }

    size_t i;
    plan->session = session;
    json_array_foreach (get(machine, "gpus"), i, gpu)
        if (!get(gpu, "spared"))
            plan->targets[plan->count++] =
                (struct target){session, gpu, get_text(gpu, "label"), reading_of(gpu)};
    check_all(plan);
    if (!plan->tried)
        result = fail(err, "no promise could be tried: %s", plan->first_skip.text);
    for (int t = 0; t < plan->count; t++)
        json_decref(plan->targets[t].profile.unsupported);
out:
    json_decref(machine);
    free(plan);
    return result;
}
