#include "model/cluster.h"

#include "base/alloc.h"
#include "base/text.h"

const struct field cluster_spec_fields[] = {
    FIELD(cluster_spec, address, TEXT, REQUIRED), FIELD(cluster_spec, tls, OBJECT, REQUIRED),
    FIELD(cluster_spec, python, TEXT, REQUIRED),  FIELD(cluster_spec, env, STRINGS, REQUIRED),
    FIELD(cluster_spec, timeout, REAL, REQUIRED), {NULL},
};

uint64_t cluster_key(const struct cluster_spec *spec)
{
    json_t *json = record_encode(cluster_spec_fields, spec, NULL);
    char *text = json_to_text(json);
    uint64_t key = hash_text(HASH_SEED, text) | 1;
    free(text);
    json_decref(json);
    return key;
}

const struct field head_job_fields[] = {
    FIELD(head_job, store, TEXT, REQUIRED),
    FIELD(head_job, job, TEXT, REQUIRED),
    FIELD(head_job, token, TEXT, OPTIONAL),
    FIELD(head_job, cwd, TEXT, OPTIONAL),
    FIELD(head_job, earlier_attempts, INT, OPTIONAL),
    FIELD(head_job, earlier_metrics, OBJECT, OPTIONAL),
    FIELD(head_job, earlier_curves, OBJECT, OPTIONAL),
    FIELD(head_job, history_key, UINT64, OPTIONAL),
    FIELD(head_job, backlog, INT, OPTIONAL),
    {NULL},
};

int64_t token_nonce(const char *token)
{
    return hash_text(HASH_SEED, token) >> 1;
}

static bool is_for_head(const char *option)
{
    static const char *const prefixes[] = {
        "hold",    "after",      "retries=",    "max-parallel=", "optimize=", "rank-by=",
        "target=", "mean-over=", "learn-from=", "start-at=",     "on-end"};
    for (size_t i = 0; i < LENGTH(prefixes); i++)
        if (skip_prefix(option, prefixes[i]))
            return true;
    return false;
}

json_t *options_for_machine(const json_t *options)
{
    json_t *kept = json_array(), *option;
    size_t i;
    json_array_foreach (options, i, option)
        if (!is_for_head(text_of(option)))
            json_array_append(kept, option);
    return kept;
}

/*
 * This removes the working folder from sys.path, so that a file there cannot shadow a module.
 * Importing Dask makes many objects and little garbage, so collecting it would only be a delay.
 * Until a module handles Ctrl-C itself, that ends the process with no traceback.
 */
static const char bootstrap[] =
    "import gc, importlib, signal, sys\n"
    "if signal.getsignal(signal.SIGINT) is signal.default_int_handler:\n"
    "    signal.signal(signal.SIGINT, signal.SIG_DFL)\n"
    "gc.disable()\n"
    "sys.path = [folder for folder in sys.path if folder]\n"
    "try:\n"
    "    module = importlib.import_module('berth.dask.' + sys.argv[1])\n"
    "except ImportError as error:\n"
    "    print(f'berth: {error}' if type(error).__name__ == 'UnsupportedVersion' else\n"
    "          f'berth: {sys.executable} lacks berth-gpu[dask] ({error.name or \"distributed\"} '\n"
    "          'is missing); install it with pip, or name another Python in BERTH_PYTHON',\n"
    "          file=open(int(sys.argv[3]), 'w', closefd=False), flush=True)\n"
    "    sys.exit(2)\n"
    "gc.freeze()\n"
    "gc.enable()\n"
    "sys.exit(module.main(sys.argv[2]))\n";

void dask_command(const char *python, const char *module, const json_t *settings, int error_fd,
                  struct strings *argv)
{
    strings_add(argv, python);
    strings_add(argv, "-c");
    strings_add(argv, bootstrap);
    strings_add(argv, module);
    strings_add_owned(argv, json_to_text(settings));
    strings_add_owned(argv, xasprintf("%d", error_fd));
}
