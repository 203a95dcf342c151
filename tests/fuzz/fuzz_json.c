/* The input is read as JSON, and also sent as a string, which must arrive byte for byte. */
#include "fuzz.h"

static void require_inert(const char *text)
{
    for (uint32_t code; *text;) {
        size_t length = utf8_decode(text, &code);
        require(length > 0 && !is_control(code));
        text += length;
    }
}

/* Takes over the value. */
static void check_written(json_t *value)
{
    char *text = json_to_text(value);
    require_inert(text);
    free(text);
    json_decref(round_trip(value));
    json_decref(value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err = {0};
    json_t *value = json_read((const char *)data, size, &err);
    if (value)
        check_written(value);
    else
        require(*err.text);

    char *bytes = fuzz_text(data, size);
    json_t *object = json_object();
    put_text(object, bytes, bytes);
    check_written(object);
    free(bytes);
    return 0;
}
