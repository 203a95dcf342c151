#include "selftest/frameworks.h"

#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "selftest/redact.h"

/* A framework loads its kernels and libraries into its context, which can then pass 1 GiB. */
#define ROOM_FOR_KERNELS ((int64_t)(3 * GIB / 2))
#define DATA ((int64_t)(128 * MIB))

static int64_t ample_share(const struct target *target)
{
    return target->profile.share + ROOM_FOR_KERNELS;
}

/* The job asks for a second share's worth. The GPU must have it, so that only the guard refuses. */
static int64_t share_for(const struct target *target)
{
    int64_t most = get_int(target->gpu, "memory_free") / 2 / MIB * MIB;
    return MAX(MIN(ample_share(target), most), target->profile.share);
}

static char *find_python(void)
{
    char *python = find_program("python3", getenv("PATH"), ".", NULL);
    return python ? python : find_program("python", getenv("PATH"), ".", NULL);
}

static int submit(struct framework *framework, const char *lease, int64_t too_much)
{
    struct strings command = {0};
    char *python = find_python();
    if (!python)
        return skip(&framework->note, "there is no python3 or python on the PATH");
    strings_add_owned(&command, python);
    strings_add_owned(&command, installed_path("selftest/frameworks.py"));
    strings_add(&command, framework->name);
    strings_add_owned(&command, xasprintf("%" PRId64, DATA));
    strings_add_owned(&command, xasprintf("%" PRId64, too_much));
    int result = test_job_submit(&framework->job, framework->target->session,
                                 framework->target->label, lease, command.items, &framework->note);
    strings_free(&command);
    return result;
}

static json_t *await_answer(struct framework *framework, struct error *err)
{
    if (test_job_accept(&framework->job, INFINITY, err) < 0)
        return NULL;
    return test_job_receive(&framework->job, INFINITY, err);
}

void frameworks_start(struct framework frameworks[FRAMEWORK_COUNT], struct target *target)
{
    static const char *const names[FRAMEWORK_COUNT][2] = {
        {"torch", "PyTorch"}, {"jax", "JAX"}, {"cupy", "CuPy"}};
    struct error note = {0};
    int prepared = target_prepare(target, false, &note);
    for (int i = 0; i < FRAMEWORK_COUNT; i++) {
        struct framework *framework = &frameworks[i];
        *framework = (struct framework){names[i][0], names[i][1], target, .result = prepared, note};
        if (framework->result == PASSED)
            framework->result =
                submit(framework, share_option(share_for(target)).text, share_for(target));
    }
}

static int judge(struct framework *framework, const json_t *answer)
{
    struct error *note = &framework->note;
    const char *title = framework->title, *version = get_text(answer, "version");
    struct label share = format_size(share_for(framework->target));
    if (get_bool(answer, "absent"))
        return skip(note, "the Python on the PATH has no %s", title);
    if (get_bool(answer, "cpu_only"))
        return skip(note, "%s %s was built without CUDA", title, version);
    if (get_bool(answer, "out_of_memory") &&
        share_for(framework->target) < ample_share(framework->target))
        return skip(note, "%s %s needs more than %s, which is all that this GPU can spare", title,
                    version, share.text);
    if (get(answer, "error")) {
        framework->needs_confirmation = true;
        fail(note, "%s", get_text(answer, "error"));
        redact(note);
        return FAILED;
    }
    if (!get_bool(answer, "refused"))
        return fail(note, "%s %s took more than its share of %s; " CURE_WHOLE, title, version,
                    share.text);

    int64_t peak;
    if (test_job_number(&framework->job, "gpu_mem_peak", &peak, note) < 0)
        return FAILED;
    if (peak < DATA)
        return fail(note, "berth did not see the memory that %s %s took; " CURE_WHOLE, title,
                    version);
    return pass(note, "%s %s runs in a share of %s, and gets its own out-of-memory error past it",
                title, version, share.text);
}

void framework_finish(struct framework *framework)
{
    if (framework->result == PASSED) {
        json_t *answer = await_answer(framework, &framework->note);
        if (answer) {
            framework->result = judge(framework, answer);
        } else if (session_is_late(framework->target->session)) {
            framework->result =
                skip(&framework->note, "%s did not finish in the time that was left; " CURE_TIME,
                     framework->title);
        } else {
            framework->result = FAILED;
            framework->needs_confirmation = true;
            /* Remove the cure, because framework_confirm() chooses it. */
            *strchrnul(framework->note.text, ';') = '\0';
        }
        json_decref(answer);
    }
    test_job_end(&framework->job);
}

void framework_confirm(struct framework *framework)
{
    if (!framework->needs_confirmation)
        return;
    struct error cause = framework->note, *note = &framework->note;
    const char *title = framework->title;
    if ((framework->result = target_prepare(framework->target, false, note)) != PASSED &&
        !session_is_late(framework->target->session))
        return;
    json_t *answer = NULL;
    if (framework->result == PASSED && submit(framework, "no-guard", 0) == 0)
        answer = await_answer(framework, note);
    if (answer && !get(answer, "error"))
        framework->result =
            fail(note, "%s works without the guard, but not in a share (%s); " CURE_WHOLE, title,
                 cause.text);
    else if (!answer && session_is_late(framework->target->session))
        framework->result = fail(note,
                                 "%s failed in a share (%s), and no time was left to try it "
                                 "without the guard; " CURE_TIME,
                                 title, cause.text);
    else
        framework->result =
            skip(note, "%s cannot use the GPU even without the guard (%s)", title, cause.text);
    json_decref(answer);
    test_job_end(&framework->job);
}
