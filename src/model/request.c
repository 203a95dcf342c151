#include "model/request.h"

#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/moment.h"
#include "base/text.h"
#include "model/gpu.h"

#define DEFAULT_GRACE 10.0
#define DEFAULT_ON_END_TIMEOUT 300.0
#define MAX_RETRIES 1000
#define MAX_ON_END_BYTES (64 * KIB)

static int set_count(const char *what, const char *text, int least, int most, int *count,
                     struct error *err)
{
    int64_t value;
    if (parse_integer(what, text, least, most, &value, err) < 0)
        return -1;
    *count = value;
    return 0;
}

static int set_text(const char *what, const char *text, char **field, struct error *err)
{
    if (!*text)
        return refuse(err, "%s needs a value that is not empty", what);
    free(*field);
    *field = xstrdup(text);
    return 0;
}

static bool scan_ratio(const char *text, double *value)
{
    double divisor = 1;
    const char *end = scan_decimal(text, value);
    if (end && *end == '/')
        end = scan_decimal(end + 1, &divisor);
    if (!end || *end || divisor == 0)
        return false;
    *value /= divisor;
    return true;
}

int parse_share(const char *text, uint64_t *bytes, double *fraction, struct error *err)
{
    *bytes = 0;
    if (scan_ratio(text, fraction) && *fraction <= 1)
        return *fraction > 0 ? 0 : refuse(err, "a share of %s leaves no memory; try 0.25", text);
    *fraction = 0;
    return parse_size("the share", text, bytes, err);
}

static int set_gpus(struct request *request, const char *value, struct error *err)
{
    double number;
    if (strchr(value, ',') || skip_prefix(value, "GPU-") || skip_prefix(value, "MIG-"))
        return refuse(err, "--gpus takes a count; to choose GPUs, write --devices %s", value);
    if (!scan_ratio(value, &number))
        return refuse(
            err, "--gpus needs a count such as 2, or a share such as 0.25 or 1/3, not '%s'", value);
    if (number > 1 && number != floor(number))
        return refuse(err,
                      "--gpus %s: a share is part of one GPU; for a part of several, write "
                      "--gpus N --gpu-mem SIZE",
                      value);
    if (number > MAX_GPUS)
        return refuse(err, "--gpus %s is more than the %d GPUs that berth can use", value,
                      MAX_GPUS);
    request->gpus = ceil(number);
    request->fraction = number < 1 ? number : 0;
    return 0;
}

static int set_gpu_mem(struct request *request, const char *value, struct error *err)
{
    request->gpu_mem = 0;
    request->gpu_mem_auto = streq(value, "auto");
    return request->gpu_mem_auto ? 0 : parse_size("--gpu-mem", value, &request->gpu_mem, err);
}

static int set_devices(struct request *request, const char *value, struct error *err)
{
    return set_text("--devices", value, &request->devices, err);
}

static int set_cpus(struct request *request, const char *value, struct error *err)
{
    return set_count("--cpus", value, 0, CPU_SETSIZE, &request->cpus, err);
}

static int set_host_mem(struct request *request, const char *value, struct error *err)
{
    return parse_size("--host-mem", value, &request->host_mem, err);
}

static int set_name(struct request *request, const char *value, struct error *err)
{
    return set_text("--name", value, &request->name, err);
}

static int set_priority(struct request *request, const char *value, struct error *err)
{
    return set_count("--priority", value, -1000000, 1000000, &request->priority, err);
}

static int add_ids(const char *what, const char *text, struct job_id **ids, size_t *count,
                   struct error *err)
{
    struct strings words = {0};
    strings_split(&words, text, ", ");
    int result = words.count ? 0 : refuse(err, "%s needs a job id, such as 17 or 17,18.2", what);
    for (size_t i = 0; result == 0 && i < words.count; i++) {
        struct job_id id;
        if ((result = job_id_parse(words.items[i], &id, err)) == 0)
            APPEND(*ids, *count) = id;
    }
    strings_free(&words);
    return result;
}

static int add_dependencies(struct request *request, const char *text, bool any_end,
                            struct error *err)
{
    struct job_id *ids = NULL;
    size_t count = 0;
    int result = add_ids(any_end ? "--after-any" : "--after", text, &ids, &count, err);
    for (size_t i = 0; i < count; i++)
        APPEND(request->after, request->after_count) = (struct dependency){ids[i], any_end};
    free(ids);
    return result;
}

static int set_after(struct request *request, const char *value, struct error *err)
{
    return add_dependencies(request, value, false, err);
}

static int set_after_any(struct request *request, const char *value, struct error *err)
{
    return add_dependencies(request, value, true, err);
}

static int set_after_each(struct request *request, const char *value, struct error *err)
{
    if (request->after_each.batch || strchr(value, ','))
        return refuse(err, "--after-each follows one batch; submit the command once for each");
    return job_id_parse(value, &request->after_each, err);
}

static int set_timeout(struct request *request, const char *value, struct error *err)
{
    return parse_duration("--timeout", value, &request->timeout, err);
}

static int set_idle_timeout(struct request *request, const char *value, struct error *err)
{
    return parse_duration("--idle-timeout", value, &request->idle_timeout, err);
}

static int set_grace(struct request *request, const char *value, struct error *err)
{
    return parse_duration("--grace", value, &request->grace, err);
}

static int set_start_at(struct request *request, const char *value, struct error *err)
{
    return parse_moment("--start-at", value, clock_wall(), &request->start_at, err);
}

static int set_on_end(struct request *request, const char *value, struct error *err)
{
    if (strlen(value) > MAX_ON_END_BYTES)
        return refuse(err, "--on-end takes a command of up to %s; move it into a script",
                      format_size(MAX_ON_END_BYTES).text);
    return set_text("--on-end", value, &request->on_end, err);
}

static int set_on_end_timeout(struct request *request, const char *value, struct error *err)
{
    return parse_duration("--on-end-timeout", value, &request->on_end_timeout, err);
}

static int set_retries(struct request *request, const char *value, struct error *err)
{
    return set_count("--retries", value, 0, MAX_RETRIES, &request->retries, err);
}

static int set_max_parallel(struct request *request, const char *value, struct error *err)
{
    return set_count("--max-parallel", value, 1, 1000000, &request->max_parallel, err);
}

static int set_env(struct request *request, const char *value, struct error *err)
{
    if (*value == '=' || !strchr(value, '='))
        return refuse(err, "--env needs NAME=VALUE, not '%s'", value);
    if (skip_prefix(value, "CUDA_VISIBLE_DEVICES="))
        return refuse(err, "berth sets CUDA_VISIBLE_DEVICES itself; to choose GPUs, use --devices");
    strings_add(&request->env, value);
    return 0;
}

static int set_step(struct request *request, const char *value, struct error *err)
{
    return set_text("--step", value, &request->step, err);
}

static int set_metric(struct request *request, const char *value, struct error *err)
{
    (void)err;
    strings_add(&request->patterns, value);
    return 0;
}

static int set_metrics_from(struct request *request, const char *value, struct error *err)
{
    if (!*value)
        return refuse(err, "--metrics-from needs a file or folder, such as runs/{berth.id}");
    strings_add(&request->metrics_from, value);
    return 0;
}

static int set_objective(const char *what, const char *text, struct objective *objective,
                         struct error *err)
{
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text || (!streq(colon, ":min") && !streq(colon, ":max")))
        return refuse(err, "%s needs METRIC:min or METRIC:max, such as loss:min, not '%s'", what,
                      text);
    free(objective->metric);
    *objective = (struct objective){xstrndup(text, colon - text), streq(colon, ":max")};
    return 0;
}

static int set_stop_early(struct request *request, const char *value, struct error *err)
{
    return set_objective("--stop-early", value, &request->stop_early, err);
}

static int set_rungs(struct request *request, const char *value, struct error *err)
{
    return set_text("--rungs", value, &request->rungs, err);
}

static int set_optimize(struct request *request, const char *value, struct error *err)
{
    if (strstr(value, ":min,") || strstr(value, ":max,"))
        return refuse(err,
                      "--optimize takes one metric; to weigh several, print their weighted sum");
    request->optimize = true;
    return set_objective("--optimize", value, &request->objective, err);
}

static int set_rank_by(struct request *request, const char *value, struct error *err)
{
    return set_objective("--rank-by", value, &request->objective, err);
}

static int set_target(struct request *request, const char *value, struct error *err)
{
    return set_text("--target", value, &request->target, err);
}

static int set_mean_over(struct request *request, const char *value, struct error *err)
{
    size_t before = request->mean_over.count;
    strings_split(&request->mean_over, value, ", ");
    if (request->mean_over.count == before)
        return refuse(err, "--mean-over needs the name of a parameter, such as seed");
    return 0;
}

static int set_learn_from(struct request *request, const char *value, struct error *err)
{
    return add_ids("--learn-from", value, &request->learn_from, &request->learn_from_count, err);
}

#define SWITCH_SETTER(field)                                                                       \
    static int set_##field(struct request *request, const char *value, struct error *err)          \
    {                                                                                              \
        (void)value, (void)err;                                                                    \
        request->field = true;                                                                     \
        return 0;                                                                                  \
    }
SWITCH_SETTER(peers)
SWITCH_SETTER(no_bind)
SWITCH_SETTER(no_guard)
SWITCH_SETTER(hold)
SWITCH_SETTER(preemptible)

const struct request_option request_options[] = {
    {"gpus", "N", "whole GPUs (default 1), 0 for none, or a share: 0.25, 1/3", set_gpus,
     EDIT_RESOURCES},
    {"gpu-mem", "SIZE", "a share by size, such as 8G; auto lets berth size it", set_gpu_mem,
     EDIT_RESOURCES},
    {"devices", "LIST", "use only these GPUs, by nvidia-smi index or UUID", set_devices,
     EDIT_RESOURCES},
    {"peers", NULL, "keep the other GPUs visible, for CUDA IPC only", set_peers, EDIT_RESOURCES},
    {"cpus", "N", "cores to reserve (default 1 for a CPU job, else 0)", set_cpus, EDIT_RESOURCES},
    {"host-mem", "SIZE", "RAM to reserve", set_host_mem, EDIT_RESOURCES},
    {"no-bind", NULL, "do not bind the job to cores", set_no_bind, EDIT_LAUNCH},
    {"no-guard", NULL, "do not load the memory guard (whole GPUs only)", set_no_guard,
     EDIT_RESOURCES},
    {"name", "NAME", "a name to show in listings, and to use as an id", set_name, EDIT_BATCH},
    {"priority", "N", "a higher priority starts first (default 0)", set_priority, EDIT_LAUNCH},
    {"preemptible", NULL, "give way to a job of higher priority, and queue again", set_preemptible,
     EDIT_RUNNING},
    {"start-at", "WHEN", "start no sooner than this, such as 22:00 or +3h", set_start_at,
     EDIT_LAUNCH},
    {"after", "ID,...", "start only after these jobs have succeeded", set_after},
    {"after-any", "ID,...", "start once these jobs have ended in any way", set_after_any},
    {"after-each", "ID", "queue a job to follow each trial of this batch", set_after_each},
    {"timeout", "TIME", "end each attempt after this long, such as 2h", set_timeout, EDIT_RUNNING},
    {"idle-timeout", "TIME", "end it after this long with no output, CPU or GPU use",
     set_idle_timeout, EDIT_LAUNCH},
    {"grace", "TIME", "the time from SIGTERM to SIGKILL (default 10s)", set_grace, EDIT_LAUNCH},
    {"retries", "N", "run a job that fails up to N more times", set_retries, EDIT_RUNNING},
    {"max-parallel", "N", "run at most N jobs of the batch at once", set_max_parallel, EDIT_BATCH},
    {"env", "K=V", "set a variable; may be repeated", set_env, EDIT_LAUNCH},
    {"metric", "NAME=PATTERN", "read a metric by a regular expression; may be repeated", set_metric,
     EDIT_LAUNCH},
    {"metrics-from", "PATH", "read TensorBoard, CSV or W&B logs in a file or folder",
     set_metrics_from, EDIT_LAUNCH},
    {"step", "METRIC", "the metric that counts the steps (default step)", set_step},
    {"stop-early", "METRIC:min|max", "end the trials that fall behind", set_stop_early},
    {"rungs", "FIRST:FACTOR", "when --stop-early compares trials (default 3:2)", set_rungs},
    {"on-end", "CMD", "run this shell command when the job or batch ends", set_on_end, EDIT_BATCH},
    {"on-end-timeout", "TIME", "the time limit of that command (default 5m)", set_on_end_timeout,
     EDIT_BATCH},
    {"hold", NULL, "hold the job until 'berth release'", set_hold},
    {NULL},
};

const struct request_option objective_options[] = {
    {"optimize", "METRIC:min|max", "choose each trial's values from the results so far",
     set_optimize},
    {"rank-by", "METRIC:min|max", "find the best trial, without choosing values", set_rank_by},
    {"target", "VALUE", "start no more trials once one is this good", set_target},
    {"mean-over", "PARAM", "run each setting with all of this one's values", set_mean_over},
    {"learn-from", "ID,...", "let --optimize start from these sweeps' trials", set_learn_from},
    {NULL},
};

static const struct request_option *find_option(const struct request_option *option,
                                                const char *name, size_t length)
{
    while (option->name && (strncmp(option->name, name, length) || option->name[length]))
        option++;
    return option->name ? option : NULL;
}

const struct request_option *request_option_find(const char *option)
{
    size_t length = strcspn(option, "=");
    const struct request_option *found = find_option(request_options, option, length);
    return found ? found : find_option(objective_options, option, length);
}

static int apply(struct request *request, const char *text, struct error *err)
{
    int length = strcspn(text, "=");
    const char *value = text[length] ? text + length + 1 : NULL;
    const struct request_option *option = request_option_find(text);
    if (!option)
        return refuse(err, "unknown option --%.*s; 'berth submit --help' lists them", length, text);
    if (!option->value != !value)
        return refuse(err, "--%s %s value", option->name, value ? "takes no" : "needs a");
    return option->set(request, value, err);
}

static int check_together(const struct request *request, struct error *err)
{
    bool sized = request->gpu_mem || request->gpu_mem_auto;
    if (request->fraction > 0 && sized)
        return refuse(err, "a fraction in --gpus and --gpu-mem both size the share; give only one");
    if (request->gpus == 0 && (sized || request->devices || request->peers))
        return refuse(err, "--gpus 0 is a CPU job, so %s cannot apply; drop one of them",
                      sized              ? "--gpu-mem"
                      : request->devices ? "--devices"
                                         : "--peers");
    if (request->gpu_mem_auto && request->gpus > 1)
        return refuse(err, "--gpu-mem auto sizes a share of one GPU; with --gpus %d, give a size",
                      request->gpus);
    if (request->no_guard && (sized || request->fraction > 0 || request->peers))
        return refuse(err, "the guard is what enforces %s; drop --no-guard",
                      request->peers ? "--peers" : "a share");
    if (request->rungs && !request->stop_early.metric)
        return refuse(err, "--rungs says when --stop-early compares trials; add that, or drop it");
    if (request->target && !request->objective.metric)
        return refuse(err, "--target needs a metric; add --optimize or --rank-by");
    if (request->learn_from_count > 0 && !request->optimize)
        return refuse(err, "--learn-from is for a search; add --optimize METRIC:min, or drop it");
    return 0;
}

/* The last value of a variable stands. env_put() would go through all the others for each. */
static void drop_earlier_values(struct strings *env)
{
    json_t *latest = json_object(), *entry;
    for (size_t i = 0; i < env->count; i++) {
        char *name = xstrndup(env->items[i], strcspn(env->items[i], "="));
        put_text(latest, name, env->items[i]);
        free(name);
    }
    strings_free(env);
    const char *name;
    json_object_foreach (latest, name, entry)
        strings_add(env, text_of(entry));
    json_decref(latest);
}

int request_parse(struct request *request, const json_t *options, struct error *err)
{
    *request = (struct request){.gpus = REQUEST_UNSET,
                                .cpus = REQUEST_UNSET,
                                .grace = DEFAULT_GRACE,
                                .on_end_timeout = DEFAULT_ON_END_TIMEOUT};
    for (size_t i = 0; i < json_array_size(options); i++)
        if (apply(request, text_of(json_array_get(options, i)), err) < 0)
            return -1;
    if (request->env.count > 1)
        drop_earlier_values(&request->env);
    return check_together(request, err);
}

void request_free(struct request *request)
{
    free(request->devices);
    free(request->name);
    free(request->on_end);
    free(request->after);
    free(request->step);
    free(request->rungs);
    free(request->objective.metric);
    free(request->target);
    free(request->learn_from);
    strings_free(&request->mean_over);
    free(request->stop_early.metric);
    strings_free(&request->env);
    strings_free(&request->patterns);
    strings_free(&request->metrics_from);
    *request = (struct request){0};
}

enum lease_kind request_lease_kind(const struct request *request, int gpus)
{
    return gpus == 0                                   ? LEASE_CPU
           : request->gpu_mem_auto                     ? LEASE_AUTO
           : request->gpu_mem || request->fraction > 0 ? LEASE_SHARE
                                                       : LEASE_WHOLE;
}

const char *option_value(const char *option, const char *name)
{
    const char *rest = skip_prefix(option, name);
    return rest && (!*rest || *rest == '=') ? rest + (*rest == '=') : NULL;
}

const char *options_value(const json_t *options, const char *name)
{
    const char *value = NULL;
    for (size_t i = json_array_size(options); !value && i-- > 0;)
        value = option_value(text_of(json_array_get(options, i)), name);
    return value;
}
