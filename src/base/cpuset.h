/* Sets of CPUs, by the operating system's numbers, and their usual text: "0-3,8". */
#pragma once

#include <sched.h>

#include "base/json.h"

/* Returns the first member at or after `from`, or -1. */
int cpuset_next(const cpu_set_t *set, int from);

#define cpuset_each(cpu, set)                                                                      \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration takes none */                     \
    for (int cpu = cpuset_next(set, 0); (cpu) >= 0; (cpu) = cpuset_next(set, (cpu) + 1))

cpu_set_t cpuset_and(const cpu_set_t *a, const cpu_set_t *b);
cpu_set_t cpuset_without(const cpu_set_t *a, const cpu_set_t *b);

/* Reads as far as the text is valid. */
cpu_set_t cpuset_parse(const char *text);
char *cpuset_format(const cpu_set_t *set);
json_t *json_cpuset(const cpu_set_t *set);
