#include "client/program.h"

#include "base/alloc.h"
#include "base/files.h"
#include "sweep/command.h"

char *first_program(const struct trials *trials)
{
    if (trials_count(trials) == 0)
        return xstrdup(SHELL_PATH);
    struct strings command = {0};
    trials_command(trials, 0, (struct trial){"1", "/"}, &command);
    char *program = xstrdup(command.items[0]);
    strings_free(&command);
    return program;
}

/* A job with --after may run a program that the earlier job builds, so it need not exist yet. */
int check_first_program(const struct trials *trials, const struct request *request, const char *cwd,
                        struct error *err)
{
    const char *path = env_get(&request->env, "PATH");
    char *name = first_program(trials);
    char *program = find_program(name, path ? path : getenv("PATH"), cwd, err);
    int problem = program || (request_has_dependencies(request) && strchr(name, '/')) ? 0 : errno;
    free(program);
    free(name);
    errno = problem;
    return problem ? -1 : 0;
}
