#include "client/options.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/moment.h"
#include "base/text.h"
#include "client/ids.h"
#include "model/request.h"
#include "sweep/command.h"
#include "sweep/shell_review.h"

/* A name may have a comma or a space in it, so the text is split only if it is not a name. */
static char *resolve_ids(struct berth *client, const char *text, struct error *err)
{
    struct strings ids = {0};
    struct label id = {"1"};
    bool is_list = text[strspn(text, "0123456789., ")] == '\0';
    if (is_list)
        return xstrdup(text);
    if (!client || client_find_id(client, text, &id, err) == 0)
        return xstrdup(id.text);
    struct buffer list = {0};
    strings_split(&ids, text, strchr(text, ',') ? "," : " ");
    for (size_t i = 0; i < ids.count; i++) {
        if (client_find_id(client, ids.items[i] + strspn(ids.items[i], " "), &id, err) < 0) {
            buffer_free(&list);
            break;
        }
        buffer_printf(&list, "%s%s", i ? "," : "", id.text);
    }
    strings_free(&ids);
    return list.data;
}

static char *resolve_value(struct berth *client, const struct request_option *option,
                           const char *value, struct error *err)
{
    double moment;
    if (streq(option->name, "start-at"))
        return parse_moment("--start-at", value, clock_wall(), &moment, err) < 0
                   ? NULL
                   : xstrdup(format_moment(moment).text);
    /* A mistake in it would otherwise show only when the work has ended. */
    const char *fault = streq(option->name, "on-end")
                            ? shell_review_script(value, shell_is_dash(SHELL_PATH)).fault
                            : NULL;
    if (fault) {
        refuse(err, "the command of --on-end %s", fault);
        return NULL;
    }
    if (!skip_prefix(option->value, "ID"))
        return xstrdup(value);
    char *ids = resolve_ids(client, value, err);
    if (!ids && err && err->refused)
        refuse(err, "--%s: %s", option->name, err->text);
    return ids;
}

json_t *options_resolve(struct berth *client, const json_t *options, struct error *err)
{
    json_t *resolved = json_array(), *given;
    size_t i;
    json_array_foreach (options, i, given) {
        const struct request_option *option = request_option_find(text_of(given));
        const char *equals = strchr(text_of(given), '=');
        if (!option || !option->value || !equals) {
            json_array_append(resolved, given);
            continue;
        }
        char *value = resolve_value(client, option, equals + 1, err);
        if (!value) {
            json_decref(resolved);
            return NULL;
        }
        json_array_append_new(resolved, json_owned_text(xasprintf("%s=%s", option->name, value)));
        free(value);
    }
    return resolved;
}

void add_hook_context(json_t *request, const struct home *home, const char *cwd)
{
    if (options_value(get(request, "options"), "on-end"))
        put(request, "hook_context", context_capture(home, cwd ? cwd : "/"));
}

void mention_start(const json_t *options, json_t *notices)
{
    const char *text = options_value(options, "start-at");
    double now = clock_wall(), moment;
    if (!text || parse_moment("", text, now, &moment, NULL) < 0)
        return;
    if (moment > now)
        json_array_append_new(notices,
                              json_owned_text(xasprintf("nothing starts before %s, which is in %s",
                                                        text, format_duration(moment - now).text)));
    else if (moment < now - 60)
        json_array_append_new(
            notices, json_owned_text(
                         xasprintf("warning: %s has passed, so --start-at delays nothing", text)));
}
