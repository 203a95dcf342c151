#include "client/report/template.h"

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"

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

static int read_part(struct buffer *text, const char *name, struct error *err)
{
    char *folder = installed_path("report"), *path = xasprintf("%s/%s", folder, name);
    int result = read_file(path, LARGEST_FILE, text, err);
    free(path);
    free(folder);
    return result < 0 ? fail(err, "%s; reinstall berth", err->text) : 0;
}

int template_fill(struct buffer *page, const char *name, const json_t *data, struct error *err)
{
    struct buffer template = {0};
    int result = read_part(&template, name, err);
    const char *rest = buffer_text(&template), *open, *close;
    while (result == 0 && (open = strstr(rest, "{{")) && (close = strstr(open, "}}"))) {
        char *part = xstrndup(open + 2, close - open - 2);
        buffer_add(page, rest, open - rest);
        if (streq(part, "data"))
            add_data(page, data);
        else
            result = template_fill(page, part, data, err);
        free(part);
        rest = close + 2;
    }
    buffer_add_text(page, rest);
    buffer_free(&template);
    return result;
}
