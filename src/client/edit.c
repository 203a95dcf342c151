#include "client/edit.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "client/filter.h"
#include "client/options.h"
#include "model/edit.h"
#include "sweep/warnings.h"

static void add_unsets(json_t *changes, const char *list)
{
    struct strings names = {0};
    strings_split(&names, list, ", ");
    for (size_t i = 0; i < MAX(names.count, 1); i++)
        json_array_append_new(
            changes, json_owned_text(xasprintf("unset=%s", names.count ? names.items[i] : "")));
    strings_free(&names);
}

static int route_option(json_t *request, json_t *changes, struct job_filter *filter,
                        const char *option, struct error *err)
{
    bool retries = streq(get_text(request, "action"), "retry");
    const char *value;
    if (retries && (value = skip_prefix(option, "reason=")))
        return job_filter_add(filter, "reason", value, err);
    if (retries && streq(option, "failed"))
        put_bool(request, "failed", true);
    else if ((value = skip_prefix(option, "unset=")))
        add_unsets(changes, value);
    else
        json_array_append_new(changes, json_text(option));
    return 0;
}

static void add_notices(json_t *answer, const json_t *changes)
{
    if (!get(answer, "notices"))
        put(answer, "notices", json_array());
    mention_start(changes, get(answer, "notices"));
    warn_of_variables(changes, get(answer, "notices"));
}

json_t *client_edit(struct berth *client, const char *action, char *const *ids,
                    const json_t *options, struct error *err)
{
    json_t *request = control_request(action, ids), *typed = json_array(), *changes = NULL,
           *answer = NULL;
    char *cwd = getcwd(NULL, 0);
    struct job_filter filter = {0};
    for (size_t i = 0; i < json_array_size(options); i++)
        if (route_option(request, typed, &filter, text_of(json_array_get(options, i)), err) < 0)
            goto out;
    if (changes_check(typed, err) < 0 || !(changes = options_resolve(client, typed, err)))
        goto out;
    if (json_array_size(changes) > 0 || filter.reasons)
        put_text(request, "op", "control-with-options");
    put_int(request, "reasons", filter.reasons);
    put(request, "options", json_incref(changes));
    add_hook_context(request, &client->home, cwd);
    if ((answer = control_send(client, json_incref(request), err)))
        add_notices(answer, changes);
out:
    free(cwd);
    json_decref(changes);
    json_decref(typed);
    json_decref(request);
    return answer;
}
