#include "client/binding.h"

#include "base/text.h"
#include "client/for_head.h"
#include "client/submission.h"
#include "model/edit.h"
#include "sweep/description.h"
#include "sweep/param.h"

/* A sweep may have 100 million trials, which would not fit in memory. */
enum { MAX_PLANNED_JOBS = 10000 };

static json_t *list_options(bool sweep)
{
    const struct request_option *tables[] = {request_options, queue_option_table,
                                             sweep ? sweep_option_table : NULL, objective_options,
                                             NULL};
    json_t *names = json_object();
    for (size_t i = 0; tables[i]; i++)
        for (const struct request_option *option = tables[i]; option->name; option++)
            put_text(names, option->name, option->value);
    return names;
}

static json_t *list_changes(void)
{
    json_t *names = json_object();
    for (const struct request_option *option = NULL; (option = edit_option_after(option));)
        put_text(names, option->name, option->value);
    return names;
}

char *berth_private_options(void)
{
    json_t *commands = json_object();
    put(commands, "submit", list_options(false));
    put(commands, "sweep", list_options(true));
    put(commands, "edit", list_changes());
    char *text = json_to_text(commands);
    json_decref(commands);
    return text;
}

static int add_axes(json_t *axes, json_t *grid, struct error *err)
{
    const char *name;
    json_t *values;
    json_object_foreach (grid, name, values) {
        const char *fault = param_name_fault(name);
        if (fault)
            return refuse(err, "parameter '%.80s': the name %s", name, fault);
        json_array_append_new(axes, axis_of_param(name, values));
    }
    return 0;
}

static int add_planned(json_t *job, void *jobs, struct error *err)
{
    (void)err;
    json_array_append(jobs, job);
    return json_array_size(jobs) < MAX_PLANNED_JOBS ? 0 : -1;
}

json_t *binding_submit(struct berth *client, const char *request_text, struct error *err)
{
    json_t *request = json_read(request_text, strlen(request_text), err);
    json_t *axes = json_array(), *answer = NULL;
    struct strings command = {0}, params = {0};
    json_to_strings(get(request, "command"), &command);
    json_to_strings(get(request, "params"), &params);
    bool sweep = get(request, "params") || get(request, "grid");
    struct submission submission = {
        .options = get(request, "options"),
        .command = command.items,
        .params = sweep && !params.items ? (char *[]){NULL} : params.items,
        .axes = axes,
        .cwd = json_string_value(get(request, "cwd")),
        .from = json_string_value(get(request, "from")),
        .dry_run = get_bool(request, "dry_run"),
    };
    if (!request || add_axes(axes, get(request, "grid"), err) < 0 ||
        !(answer = client_submit(client, &submission, err)))
        goto out;
    if (submission.dry_run) {
        put(answer, "jobs", json_array());
        submission_each_planned(answer, add_planned, get(answer, "jobs"), NULL);
    }
    json_object_del(answer, "trials");
    json_object_del(answer, "options");
out:
    strings_free(&params);
    strings_free(&command);
    json_decref(axes);
    json_decref(request);
    return answer;
}

json_t *binding_for_head(struct berth *client, const char *request_text, struct error *err)
{
    json_t *request = json_read(request_text, strlen(request_text), err);
    const char *op = get_text(request, "op");
    json_t *answer = !request                  ? NULL
                     : streq(op, "place-code") ? client_place_code(client, request, err)
                     : streq(op, "submit-for-head")
                         ? client_submit_for_head(client, request, err)
                         : client_call(client, json_incref(request), err);
    json_decref(request);
    return answer;
}
