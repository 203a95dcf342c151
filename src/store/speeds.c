#include "store/speeds.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/units.h"

static char *path_of(const char *user_folder, uint64_t key)
{
    return xasprintf("%s/speeds/%016" PRIx64 ".json", user_folder, key);
}

json_t *speeds_read(const char *user_folder, uint64_t key)
{
    struct buffer text = {0};
    char *path = path_of(user_folder, key);
    json_t *json = read_file(path, MIB, &text, NULL) == 0
                       ? json_read(buffer_text(&text), text.length, NULL)
                       : NULL;
    buffer_free(&text);
    free(path);
    return json;
}

void speeds_write(const char *user_folder, uint64_t key, const char *tag, const json_t *json)
{
    char *path = path_of(user_folder, key), *text = json_to_text(json);
    replace_file(path, tag, text, strlen(text));
    free(text);
    free(path);
}
