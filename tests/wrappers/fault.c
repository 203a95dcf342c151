#include "fault.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool has_fault(const char *name)
{
    char path[PATH_MAX], chosen[64] = "";
    const char *folder = getenv("BERTH_SIM_DIR");
    snprintf(path, sizeof path, "%s/fault", folder ? folder : "");
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = fgets(chosen, sizeof chosen, file) && strcmp(chosen, name) == 0;
    fclose(file);
    return found;
}
