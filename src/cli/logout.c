#include "cli/logout.h"

#include <glob.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/strings.h"
#include "base/text.h"
#include "base/units.h"

struct policy {
    bool kill;
    struct strings only, excluded;
    bool has_exclusions;
};

static void read_line(struct policy *policy, const char *line)
{
    struct strings words = {0};
    strings_split(&words, line, "= \t\r");
    const char *key = words.count ? words.items[0] : "",
               *value = words.count > 1 ? words.items[1] : "";
    if (streq(key, "KillUserProcesses"))
        policy->kill = *value && (strchr("yYtT1", *value) || strcasecmp(value, "on") == 0);
    if (streq(key, "KillOnlyUsers"))
        strings_add_all(&policy->only, words.items + 1);
    if (streq(key, "KillExcludeUsers")) {
        strings_add_all(&policy->excluded, words.items + 1);
        policy->has_exclusions = true;
    }
    strings_free(&words);
}

static void read_files(struct policy *policy, const char *root, const char *pattern)
{
    glob_t found;
    char *full = xasprintf("%s%s", root, pattern);
    for (size_t f = 0, count = glob(full, 0, NULL, &found) == 0 ? found.gl_pathc : 0; f < count;
         f++) {
        struct buffer text = {0};
        struct strings lines = {0};
        read_file(found.gl_pathv[f], MIB, &text, NULL);
        strings_split(&lines, buffer_text(&text), "\n");
        for (size_t i = 0; i < lines.count; i++)
            read_line(policy, lines.items[i]);
        strings_free(&lines);
        buffer_free(&text);
    }
    globfree(&found);
    free(full);
}

bool logout_kills_jobs(const char *root, const char *user)
{
    static const char *const patterns[] = {
        "/usr/lib/systemd/logind.conf", "/etc/systemd/logind.conf",
        "/usr/lib/systemd/logind.conf.d/*.conf", "/run/systemd/logind.conf.d/*.conf",
        "/etc/systemd/logind.conf.d/*.conf"};
    struct policy policy = {0};
    for (size_t i = 0; i < LENGTH(patterns); i++)
        read_files(&policy, root, patterns[i]);
    bool excluded =
        policy.has_exclusions ? strings_has(&policy.excluded, user) : streq(user, "root");
    bool kills = !excluded && (policy.only.count ? strings_has(&policy.only, user) : policy.kill);
    strings_free(&policy.only);
    strings_free(&policy.excluded);
    return kills;
}
