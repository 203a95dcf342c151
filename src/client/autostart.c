/* Connects to the daemon, and starts it on first use. */
#include <dlfcn.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "client/client.h"

/* This allows for an exiting daemon, which holds its lock while it closes the store. */
#define START_SECONDS 30.0
#define RETRY_MILLISECONDS 5

bool client_try_connect(struct berth *client)
{
    if (client->channel.fd < 0) {
        char *path = home_socket(&client->home);
        channel_open(&client->channel, socket_connect(path, 0, NULL));
        free(path);
    }
    client->has_connected |= client->channel.fd >= 0;
    return client->channel.fd >= 0;
}

void client_end_standby(struct berth *client)
{
    char *path = home_stop_mark(&client->home);
    int fd = create_file(path, 0, NULL);
    close_fd(&fd);
    free(path);
}

int check_simulation(const struct home *home, struct error *err)
{
    if (!home->simulation)
        return 0;
    char *path = installed_path("sim/libnvidia-ml.so.1"), message[512];
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    free(path);
    int (*check)(const char *spec, char *message, size_t size);
    if (!library || !(*(void **)&check = dlsym(library, "berth_sim_check")))
        return fail(err, "cannot load the simulated driver (%s); reinstall berth", dlerror());
    int result = check(home->simulation, message, sizeof message);
    dlclose(library);
    return result < 0 ? refuse(err, "%s", message) : 0;
}

/* The daemon inherits only the variables that it needs to find its files, the driver and Slurm. */
static void daemon_environment(const struct home *home, struct strings *env)
{
    static const char *const prefixes[] = {
        "LD_LIBRARY_PATH=", "SLURM_JOB_ID=",      "SLURM_STEP_ID=",
        "SLURM_CONF",       "BERTH_RUNTIME_DIR=", "BERTH_DRIVER_TIMEOUT=",
        "HWLOC_",           "ASAN_OPTIONS=",      "UBSAN_OPTIONS=",
    };
    env_inherit(env, prefixes, LENGTH(prefixes));
    /* The daemon must find our store, even if a newer one has appeared since we looked. */
    if (home->allocation)
        strings_add_owned(env, xasprintf("SLURM_RESTART_COUNT=%d", home->restarts));
    if (home->allocation && getenv("PATH"))
        env_set(env, "PATH", getenv("PATH"));
    env_set(env, "BERTH_HOME", home->root);
    env_set(env, HELPER_VARIABLE, home->runtime);
    home_export(home, env);
}

/* Returns once the new daemon listens, or has found that another daemon holds the lock. */
static int launch_daemon(struct berth *client, struct error *err)
{
    struct strings env = {0};
    struct buffer startup_error = {0};
    char *argv[] = {installed_path("berthd"), NULL};
    daemon_environment(&client->home, &env);
    int result = run_helper(argv, env.items, MIB, &startup_error, err);
    if (startup_error.length)
        result = fail(err, "%s", startup_error.data);
    else if (result > 0 && WIFSIGNALED(result) && WTERMSIG(result) == SIGKILL)
        result = 0; /* That says nothing about the program, so the caller tries again. */
    else if (result > 0)
        result = fail(err, "%s does not start; run it to see why, and reinstall berth", argv[0]);
    const char *end = memchr(buffer_text(&startup_error), '\0', startup_error.length);
    client->in_outage = end && streq(end + 1, OUTAGE_MARK);
    buffer_free(&startup_error);
    strings_free(&env);
    free(argv[0]);
    return result;
}

int client_connect(struct berth *client, struct error *err)
{
    if (client_try_connect(client))
        return 0;
    if (check_simulation(&client->home, err) < 0)
        return -1;
    /*
     * The daemon's own lock ensures that only one runs. This lock only keeps many clients from each
     * trying to start one.
     */
    char *path = xasprintf("%s/start.lock", client->home.runtime);
    int lock = create_file(path, 0, err), result = lock < 0 ? -1 : 0;
    double deadline = clock_steady() + START_SECONDS;
    while (result == 0 && !client_try_connect(client)) {
        if (clock_steady() > deadline) {
            result = fail(err, "the daemon neither starts nor answers; see %s/daemon.log",
                          client->home.store);
            break;
        }
        bool may_launch = flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
        if (may_launch && !client_try_connect(client))
            result = launch_daemon(client, err);
        if (result == 0 && !client_try_connect(client))
            poll(NULL, 0, RETRY_MILLISECONDS);
    }
    if (lock >= 0)
        flock(lock, LOCK_UN); /* A fork in another thread may share the descriptor. */
    close_fd(&lock);
    free(path);
    return result;
}
