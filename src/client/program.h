/* The program that a batch runs. That of its first job stands for all. */
#pragma once

#include <string.h>

#include "model/request.h"
#include "sweep/trials.h"

/* The caller frees the name. An empty shard has no program, so the shell stands in for one. */
char *first_program(const struct trials *trials);

/* Looks for the program from the folder `cwd`, and sets errno as find_program() does. */
int check_first_program(const struct trials *trials, const struct request *request, const char *cwd,
                        struct error *err);

static inline bool is_relative_path(const char *program)
{
    return *program != '/' && strchr(program, '/');
}
