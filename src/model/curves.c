#include "model/curves.h"

#include <string.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/units.h"
#include "model/home.h"

#define LARGEST_FILE (16 * MIB)

json_t *curves_read(const char *log)
{
    char *path = xasprintf("%s" CURVES_SUFFIX, log);
    struct buffer text = {0};
    json_t *curves = read_file(path, LARGEST_FILE, &text, NULL) == 0
                         ? json_read(buffer_text(&text), text.length, NULL)
                         : NULL;
    buffer_free(&text);
    free(path);
    if (json_is_object(curves))
        return curves;
    json_decref(curves);
    return NULL;
}

void curves_write(const char *log, const json_t *curves)
{
    char *path = xasprintf("%s" CURVES_SUFFIX, log), *text = json_to_text(curves);
    replace_file(path, "new", text, strlen(text));
    free(path);
    free(text);
}
