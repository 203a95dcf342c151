/* A job's options, one a line, and each one's value as a size, time, job id and so on. */
#include "fuzz.h"

#include <math.h>

#include "base/alloc.h"
#include "base/moment.h"
#include "model/edit.h"
#include "model/gpu.h"
#include "sweep/trials.h"

static bool is_duration(double seconds)
{
    return isfinite(seconds) && seconds >= 0;
}

static void check_request(char *const *lines)
{
    struct request request;
    struct error err = {0};
    json_t *options = json_from_strings(lines);
    if (request_parse(&request, options, &err) < 0) {
        require_refusal(&err);
    } else {
        bool sized = request.gpu_mem || request.gpu_mem_auto;
        require(request.gpus >= REQUEST_UNSET && request.gpus <= MAX_GPUS);
        require(request.fraction >= 0 && request.fraction < 1);
        require(request.fraction == 0 || (request.gpus == 1 && !sized));
        require(!sized || (request.gpus != 0 && !request.no_guard));
        require(is_duration(request.timeout) && is_duration(request.idle_timeout));
        require(is_duration(request.grace));
        require(!env_get(&request.env, "CUDA_VISIBLE_DEVICES"));
    }
    request_free(&request);
    json_decref(options);
}

/* What berth prints, a user can type, and it means the same but for the rounding. */
static void check_size(const char *text)
{
    struct error err = {0};
    uint64_t bytes, again;
    if (parse_size("size", text, &bytes, &err) < 0) {
        require_refusal(&err);
        return;
    }
    require(bytes > 0);
    if (bytes >= KIB && bytes < GIB * 1000) {
        require(parse_size("size", format_size(bytes).text, &again, &err) == 0);
        require(again > bytes / 2 && again < bytes * 2);
    }
}

static void check_duration(const char *text)
{
    struct error err = {0};
    double seconds, again;
    if (parse_duration("time", text, &seconds, &err) < 0) {
        require_refusal(&err);
        return;
    }
    require(is_duration(seconds));
    require(parse_duration("time", format_duration(seconds).text, &again, &err) == 0);
    require(fabs(again - seconds) <= 0.5 + seconds / 20);
}

static void check_moment(const char *text)
{
    struct error err = {0};
    double moment, again;
    if (parse_moment("when", text, 1e9, &moment, &err) < 0) {
        require_refusal(&err);
    } else if (moment > 0 && moment < 1e11) {
        require(parse_moment("when", format_moment(moment).text, 0, &again, &err) == 0);
        require(again == moment);
    }
}

/* The first half of the lines are options, and the rest change them. Doing so twice is as once. */
static void check_changes(const struct strings *lines)
{
    struct error err = {0};
    json_t *options = json_array(), *changes = json_array();
    for (size_t i = 0; i < MIN(lines->count, 100); i++)
        json_array_append_new(i < lines->count / 2 ? options : changes, json_text(lines->items[i]));
    if (changes_check(changes, &err) < 0) {
        require_refusal(&err);
    } else {
        json_t *once = options_change(options, changes), *twice = options_change(once, changes);
        require(json_equal(once, twice));
        json_decref(once);
        json_decref(twice);
    }
    json_decref(options);
    json_decref(changes);
}

static void check_share(const char *text)
{
    struct error err = {0};
    uint64_t bytes;
    double fraction;
    if (parse_share(text, &bytes, &fraction, &err) < 0)
        require_refusal(&err);
    else
        require(bytes ? fraction == 0 : fraction > 0 && fraction <= 1);
}

static void check_id(const char *text)
{
    struct error err = {0};
    struct job_id id, again;
    if (job_id_parse(text, &id, &err) < 0) {
        require_refusal(&err);
        return;
    }
    require(job_id_parse(job_id_format(id).text, &again, &err) == 0);
    require(again.batch == id.batch && again.number == id.number);

    /* The daemon refuses a number past its batch's size before it makes a key. */
    again = job_id_of_key(job_id_key(id));
    require(id.number > TRIALS_MAX || (again.batch == id.batch && again.number == id.number));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct strings lines = fuzz_lines(data, size);
    check_request(lines.items);
    check_changes(&lines);
    for (size_t i = 0; i < lines.count; i++) {
        const char *equals = strchr(lines.items[i], '=');
        const char *value = equals ? equals + 1 : lines.items[i];
        check_size(value);
        check_duration(value);
        check_moment(value);
        check_share(value);
        check_id(value);
    }
    strings_free(&lines);
    return 0;
}
