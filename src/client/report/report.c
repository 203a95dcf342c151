/*
 * The page is a template whose scripts draw from one block of JSON. The scripts insert its text
 * only as text, never as markup.
 */
#include "client/report/report.h"

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "client/report/data.h"

#define LARGEST_FILE MIB

/* Every "<" is escaped, so that no text can close the script element that holds the data. */
static void add_data(struct buffer *page, const json_t *data)
{
    char *text = json_to_text(data);
    for (const char *rest = text; *rest;) {
        size_t plain = strcspn(rest, "<");
        buffer_add(page, rest, plain);
        buffer_add_text(page, rest[plain] ? "\\u003c" : "");
        rest += plain + (rest[plain] != '\0');
    }
    free(text);
}

static int add_file(struct buffer *page, const char *name, struct error *err)
{
    char *folder = installed_path("report"), *path = xasprintf("%s/%s", folder, name);
    int result = read_file(path, LARGEST_FILE, page, err);
    free(path);
    free(folder);
    return result < 0 ? fail(err, "%s; reinstall berth", err->text) : 0;
}

/* In the template, {{data}} stands for the JSON, and any other {{name}} for the file beside it. */
static int fill_template(struct buffer *page, const json_t *data, struct error *err)
{
    struct buffer template = {0};
    int result = add_file(&template, "page.html", err);
    const char *rest = buffer_text(&template), *open, *close;
    while (result == 0 && (open = strstr(rest, "{{")) && (close = strstr(open, "}}"))) {
        char *name = xstrndup(open + 2, close - open - 2);
        buffer_add(page, rest, open - rest);
        if (streq(name, "data"))
            add_data(page, data);
        else
            result = add_file(page, name, err);
        free(name);
        rest = close + 2;
    }
    buffer_add_text(page, rest);
    buffer_free(&template);
    return result;
}

char *client_report(struct berth *client, const struct results_query *query, struct error *err)
{
    struct results results;
    struct buffer page = {0};
    json_t *machine = NULL, *data = NULL;
    char *text = NULL;
    struct results_query ranked = *query;
    ranked.as_submitted = true;
    if (results_load(&results, client, &ranked, err) < 0 || !(machine = client_gpus(client, err)))
        goto out;
    if (json_array_size(results.jobs) == 0) {
        refuse(err, "%s; 'berth ls' and 'berth results' show what there is",
               results_why_empty(&results));
        goto out;
    }
    data = report_data(&results, query, get(machine, "gpus"));
    put_bool(data, "simulated", client->home.simulation);
    if (fill_template(&page, data, err) == 0)
        text = buffer_take(&page);
out:
    buffer_free(&page);
    json_decref(data);
    json_decref(machine);
    results_free(&results);
    return text;
}
