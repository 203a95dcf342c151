#include "keeper/tree.h"

#include <signal.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"

static bool is_among(const struct process *process, const struct process *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (list[i].pid == process->pid && list[i].birth == process->birth)
            return true;
    return false;
}

static bool is_spared(const struct tree *tree, const struct process *process)
{
    return process->birth < tree->since || is_among(process, tree->spared, tree->spared_count) ||
           (tree->helper && skip_prefix(process->name, "berth") &&
            process_has_variable(process->pid, tree->helper));
}

/* Whether the process is a member even if its parent is not. */
static bool is_root(const struct tree *tree, const struct process *process)
{
    if (tree->keeper)
        return process->parent == tree->keeper;
    return is_among(process, tree->members, tree->count) ||
           (process->birth >= tree->since && process_has_variable(process->pid, tree->token));
}

size_t tree_refresh(struct tree *tree)
{
    size_t total, count = 0;
    struct process *all = process_list_near(tree->keeper, &total), *members = NULL;
    struct map found = {0}, decided = {0};
    tree->keeper_has_others = false;
    /* Pids wrap around, so a child may be listed before its parent. Repeat until none is added. */
    for (size_t before = SIZE_MAX, pass = 0; before != found.count; pass++) {
        before = found.count;
        for (struct process *process = all; process < all + total; process++) {
            bool in_session = tree->session && process->session == tree->session;
            if (map_get(&decided, process->pid) ||
                !(map_get(&found, process->parent) || (in_session && tree->session_trusted) ||
                  (pass == 0 && is_root(tree, process))))
                continue;
            map_put(&decided, process->pid, process);
            if (is_spared(tree, process)) {
                tree->keeper_has_others |= process->parent == tree->keeper;
                continue;
            }
            map_put(&found, process->pid, process);
            tree->session_trusted |= in_session;
            if (!process->zombie)
                APPEND(members, count) = *process;
        }
    }
    map_free(&found);
    map_free(&decided);
    free(all);
    free(tree->members);
    tree->members = members;
    return tree->count = count;
}

void tree_spare_members(struct tree *tree)
{
    for (size_t i = 0; i < tree->count; i++)
        APPEND(tree->spared, tree->spared_count) = tree->members[i];
    tree->count = 0;
}

void tree_signal(const struct tree *tree, int signal)
{
    for (size_t i = 0; i < tree->count; i++) {
        process_signal(&tree->members[i], signal);
        if (signal == SIGTERM)
            process_signal(&tree->members[i], SIGCONT);
    }
}

void tree_free(struct tree *tree)
{
    free(tree->token);
    free(tree->helper);
    free(tree->members);
    free(tree->spared);
    *tree = (struct tree){0};
}

/* `field` names a set of signals in /proc/PID/status. */
static bool has_signal(pid_t pid, const char *field, int signal)
{
    char path[64];
    struct buffer status = {0};
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    read_file(path, MIB, &status, NULL);
    const char *set = strstr(buffer_text(&status), field);
    bool has = set && strtoull(set + strlen(field), NULL, 16) >> (signal - 1) & 1;
    buffer_free(&status);
    return has;
}

bool process_ignores(pid_t pid, int signal)
{
    return has_signal(pid, "\nSigIgn:", signal);
}

bool process_catches(pid_t pid, int signal)
{
    return has_signal(pid, "\nSigCgt:", signal);
}
