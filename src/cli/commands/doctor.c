#include <glob.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/doctor/selftest.h"
#include "cli/logout.h"
#include "cli/output.h"
#include "client/disk.h"

/* A network file system may take minutes to list what a large sweep has left. */
#define COUNTING_SECONDS 2.0

enum level { OK, WARNING, PROBLEM };

static const char *const level_names[] = {"ok", "warning", "problem"};

struct examination {
    struct berth *client;
    struct scope scope;
    json_t *report; /* the "findings", and other members for --json */
    bool has_problem;
};

PRINTF(4, 5)
static void add_finding(struct examination *exam, enum level level, const char *topic,
                        const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    json_t *finding = json_object();
    put_text(finding, "topic", topic);
    put_text(finding, "level", level_names[level]);
    put_text(finding, "text", text);
    json_array_append_new(get(exam->report, "findings"), finding);
    exam->has_problem |= level == PROBLEM;
}

static void examine_installation(struct examination *exam)
{
    static const char *const files[] = {"berthd", "berth-keeper", "berth-probe", GUARD_LIBRARY};
    char *folder = installed_path("");
    add_finding(exam, OK, "berth", "version " BERTH_VERSION ", with its helpers in %s", folder);
    for (size_t i = 0; i < LENGTH(files); i++) {
        char *path = installed_path(files[i]);
        if (access(path, R_OK) < 0)
            add_finding(exam, PROBLEM, "berth", "%s is missing; reinstall berth", path);
        free(path);
    }
    free(folder);
}

static void examine_gpu(struct examination *exam, const json_t *gpu)
{
    const char *label = get_text(gpu, "label");
    if (get(gpu, "problem")) {
        add_finding(exam, PROBLEM, "gpus", "GPU %s is out of service: %s", label,
                    get_text(gpu, "problem"));
        return;
    }
    add_finding(exam, OK, "gpus", "GPU %s: %s, %s, near cores %s%s", label, get_text(gpu, "name"),
                describe_size(get(gpu, "memory_total"), "memory unknown").text,
                *get_text(gpu, "near_cpus") ? get_text(gpu, "near_cpus") : "unknown",
                get_bool(gpu, "allowed") ? "" : " (not yours to use)");
    if (!get_bool(gpu, "allowed"))
        return;
    if (!get(gpu, "memory_capacity"))
        add_finding(exam, WARNING, "gpus",
                    "GPU %s does not report its memory; use it whole, not in shares", label);
    if (get_bool(gpu, "exclusive"))
        add_finding(exam, WARNING, "gpus",
                    "GPU %s admits one process only; to share it, have root run 'nvidia-smi -c 0'",
                    label);
    if (streq(get_text(gpu, "state"), "paused"))
        add_finding(exam, WARNING, "gpus", "GPU %s is paused; 'berth resume %s' starts it again",
                    label, label);
}

static void examine_gpus(struct examination *exam, const json_t *machine)
{
    const json_t *driver = get(machine, "driver"), *gpus = get(machine, "gpus");
    const char *simulation = exam->client->home.simulation, *state = get_text(driver, "state");
    if (streq(state, "working"))
        add_finding(exam, OK, "driver", "version %s%s%s", get_text(driver, "version"),
                    simulation ? ", simulated: " : "", simulation ? simulation : "");
    else if (streq(state, "absent"))
        add_finding(exam, WARNING, "driver",
                    "no NVIDIA driver is installed, so jobs run on the CPU; install "
                    "it, or try berth --simulate 4x24G");
    else
        add_finding(exam, PROBLEM, "driver", "%s", get_text(driver, "problem"));

    size_t allowed = 0;
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        examine_gpu(exam, json_array_get(gpus, i));
        allowed += get_bool(json_array_get(gpus, i), "allowed");
    }
    const char *visible = exam->scope.visible_devices;
    if (visible && json_array_size(gpus) > 0)
        add_finding(exam, allowed ? OK : WARNING, "gpus",
                    "CUDA_VISIBLE_DEVICES='%s' allows %zu of %zu%s", visible, allowed,
                    json_array_size(gpus), allowed ? "" : "; unset it to use the GPUs");
    put(exam->report, "driver", json_incref((json_t *)driver));
    put(exam->report, "gpus", json_incref((json_t *)gpus));
}

static void examine_daemon(struct examination *exam)
{
    struct error err;
    json_t *status = client_call(exam->client, message_create("status"), &err);
    json_t *machine = status ? client_gpus(exam->client, &err) : NULL;
    if (machine) {
        add_finding(exam, OK, "daemon", "pid %" PRId64, get_int(status, "pid"));
        examine_gpus(exam, machine);
    } else {
        add_finding(exam, PROBLEM, "daemon", "%s", err.text);
    }
    if (status && !streq(get_text(status, "version"), BERTH_VERSION))
        add_finding(exam, WARNING, "daemon",
                    "it is berth %s; 'berth daemon stop' replaces it, and leaves jobs running",
                    get_text(status, "version"));
    if (get_bool(status, "paused"))
        add_finding(exam, WARNING, "daemon", "the queue is paused; 'berth resume' starts it again");
    json_decref(status);
    json_decref(machine);
}

static void examine_scope(struct examination *exam)
{
    const struct scope *scope = &exam->scope;
    char *cpus = cpuset_format(&scope->cpus);
    add_finding(exam, OK, "cores", "%s allowed, of which %d can be busy; %s of RAM", cpus,
                scope->cpu_quota, format_size(scope->host_mem).text);
    put_owned_text(exam->report, "cpus", cpus);
    if (!scope->in_slurm)
        add_finding(exam, OK, "allocation", "none: this is not a Slurm job");
    else if (scope->visible_devices)
        add_finding(exam, OK, "allocation", "Slurm job %s", getenv("SLURM_JOB_ID"));
    else
        add_finding(exam, WARNING, "allocation",
                    "Slurm job %s shows no GPU here, so berth takes none; ask for "
                    "some with --gres=gpu:N, and run under srun or sbatch",
                    getenv("SLURM_JOB_ID"));

    const struct passwd *user = getpwuid(geteuid());
    if (!scope->in_slurm && logout_kills_jobs("", user ? user->pw_name : ""))
        add_finding(
            exam, WARNING, "logout",
            "this machine ends your processes at logout (KillUserProcesses); run "
            "'loginctl enable-linger', 'berth daemon stop', then 'systemd-run --user --scope "
            "berth daemon start'");
}

static void examine_disk(struct examination *exam)
{
    json_t *use = disk_use(&exam->client->home, COUNTING_SECONDS);
    add_finding(
        exam, OK, "disk", "logs take %s%s, job folders %s and snapshots %s",
        get_bool(use, "complete") ? "" : "at least ", format_size(get_int(use, "logs")).text,
        format_size(get_int(use, "job_folders")).text, format_size(get_int(use, "snapshots")).text);
    if (get_int(use, "logs") + get_int(use, "job_folders") + get_int(use, "snapshots") >=
        (int64_t)GIB)
        add_finding(exam, OK, "disk",
                    "'berth rm --older-than 30d --folders' deletes those of old jobs");
    put(exam->report, "disk", use);
}

static void examine_state(struct examination *exam)
{
    const struct home *home = &exam->client->home;
    struct statfs disk;
    uint64_t room = statfs(home->root, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_bsize : 0;
    add_finding(exam, OK, "state", "%s, with %s free", home->store, format_size(room).text);
    if (room < 100 * MIB)
        add_finding(exam, room < MIB ? PROBLEM : WARNING, "state",
                    "its disk is nearly full; free some room, "
                    "or set BERTH_HOME to a folder on another");
    if (statfs(home->runtime, &disk) == 0 && disk.f_type == NFS_SUPER_MAGIC)
        add_finding(exam, PROBLEM, "state", "%s is on NFS; set BERTH_RUNTIME_DIR to a local folder",
                    home->runtime);
    glob_t damaged;
    char *pattern = xasprintf("%s/*" STORE_DAMAGED_SUFFIX "*[0-9]", home->store);
    if (glob(pattern, 0, NULL, &damaged) == 0)
        add_finding(exam, WARNING, "state",
                    "a damaged store was set aside as %s; sqlite3's .recover may "
                    "read it, and deleting it ends this warning",
                    damaged.gl_pathv[0]);
    globfree(&damaged);
    free(pattern);
    put_text(exam->report, "state_folder", home->store);
    put_text(exam->report, "runtime_folder", home->runtime);
    put_text(exam->report, "simulator_folder", home->simulator);
    examine_disk(exam);
}

static void print_findings(const json_t *findings)
{
    const char *topic = "";
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        bool fine = streq(get_text(finding, "level"), level_names[OK]);
        print_line("%-11s %s%s%s",
                   streq(topic, get_text(finding, "topic")) ? "" : get_text(finding, "topic"),
                   fine ? "" : get_text(finding, "level"), fine ? "" : ": ",
                   get_text(finding, "text"));
        topic = get_text(finding, "topic");
    }
}

static int doctor(struct invocation *invocation, struct error *err)
{
    if (has_flag(invocation, "test"))
        return show_selftest(invocation, err);
    if (has_flag(invocation, "timeout"))
        return refuse(err, "--timeout is the time for --test; give both, or neither");
    struct examination exam = {.client = invocation->client, .report = json_object()};
    put(exam.report, "findings", json_array());
    scope_capture(&exam.scope);
    examine_installation(&exam);
    if (exam.client)
        examine_daemon(&exam);
    examine_scope(&exam);
    if (exam.client)
        examine_state(&exam);
    else
        add_finding(&exam, PROBLEM, "state", "%s", err->text);
    put_bool(exam.report, "ok", !exam.has_problem);
    if (has_flag(invocation, "json"))
        print_json(exam.report);
    else
        print_findings(get(exam.report, "findings"));
    if (!has_flag(invocation, "json") && json_array_size(get(exam.report, "gpus")) > 0)
        say("'berth doctor --test' tries berth's promises on the idle GPUs, in under a minute");
    json_decref(exam.report);
    scope_free(&exam.scope);
    return exam.has_problem ? EXIT_WORK_FAILED : 0;
}

const struct command command_doctor = {
    .name = "doctor",
    .usage = "",
    .summary = "Say what berth sees, and what to do about each problem",
    .details =
        "It exits 1 if there is a problem, and 0 if there are only warnings.\n"
        "With --test it runs small jobs instead, and exits 1 if a check fails or none can be\n"
        "tried. That output names no host or user, so it can be pasted into a report.",
    .example = "berth doctor --test",
    .flags = (const struct flag[]){{"test", NULL, "test berth on the idle GPUs"},
                                   {"timeout", "TIME", "the time limit for --test (default 1m)"},
                                   JSON_FLAG,
                                   {NULL}},
    .run = doctor,
};
