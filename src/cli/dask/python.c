#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "cli/dask/dask.h"

/* This removes the working folder from sys.path, so that a file there cannot shadow a module. */
static const char bootstrap[] =
    "import importlib, sys\n"
    "sys.path = [folder for folder in sys.path if folder]\n"
    "try:\n"
    "    module = importlib.import_module('berth.dask.' + sys.argv[1])\n"
    "except ImportError as error:\n"
    "    print(f'berth: {error}' if type(error).__name__ == 'UnsupportedVersion' else\n"
    "          f'berth: {sys.executable} lacks berth-gpu[dask] ({error.name or \"distributed\"} '\n"
    "          'is missing); install it with pip, or name another Python in BERTH_PYTHON',\n"
    "          file=sys.stderr)\n"
    "    sys.exit(2)\n"
    "sys.exit(module.main(sys.argv[2]))\n";

/* A wheel puts berth beside its environment's Python, which need not be on the PATH. */
static char *find_python(void)
{
    const char *chosen = getenv("BERTH_PYTHON");
    if (chosen && *chosen)
        return xstrdup(chosen);
    char *marker = installed_path("../../pyvenv.cfg");
    bool in_environment = access(marker, F_OK) == 0;
    free(marker);
    return in_environment ? installed_path("../../bin/python3") : xstrdup("python3");
}

int dask_exec(const char *module, const json_t *settings, struct error *err)
{
    char *python = find_python(), *text = json_to_text(settings);
    execlp(python, python, "-c", bootstrap, module, text, NULL);
    refuse(err, "cannot start %s (%s); name the Python that has Dask in BERTH_PYTHON", python,
           strerror(errno));
    free(python);
    free(text);
    return -1;
}
