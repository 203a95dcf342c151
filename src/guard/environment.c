#include "guard/environment.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "ledger/ledger.h"

static const char *const names[VARIABLE_COUNT] = {
    [LEDGERS] = LEDGER_VARIABLE,
    [CONTEXT_SIZE] = "BERTH_CONTEXT_SIZE",
    [LEASED_DEVICES] = "BERTH_VISIBLE_DEVICES",
    [LEASED_UUIDS] = "BERTH_GPU_UUIDS",
};

static const char *at_start[VARIABLE_COUNT];

/* A process's initial environment strings stay valid whatever it later sets or unsets. */
__attribute__((constructor)) static void remember_variables(void)
{
    for (int i = 0; i < VARIABLE_COUNT; i++)
        at_start[i] = getenv(names[i]);
}

const char *lease_variable(enum lease_variable which)
{
    const char *value = getenv(names[which]);
    return value ? value : at_start[which];
}

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

void print_warning(const char *format, ...)
{
    char line[512] = "berth: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    for (; line[length]; length++)
        if (line[length] < ' ' || line[length] > '~')
            line[length] = '?';
    line[length++] = '\n';
    (void)!write(STDERR_FILENO, line, length);
}
