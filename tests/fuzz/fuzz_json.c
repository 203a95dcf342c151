/* The input is read as JSON, and also sent as a string, which must arrive byte for byte. */
#include "base/json_parser.h"
#include "fuzz.h"

static void require_inert(const char *text)
{
    for (uint32_t code; *text;) {
        size_t length = utf8_decode(text, &code);
        require(length > 0 && !is_control(code));
        text += length;
    }
}

static json_t *read_in_steps(const char *text, size_t length)
{
    struct json_parser *parser = json_parser_create(text, length);
    while (!json_parser_advance(parser))
        continue;
    return json_parser_finish(parser);
}

/* Takes over the value. */
static void check_written(json_t *value)
{
    char *text = json_to_text(value);
    require_inert(text);
    json_t *again = read_in_steps(text, strlen(text));
    require(json_equal(again, value));
    json_decref(again);
    free(text);
    json_decref(round_trip(value));
    json_decref(value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err = {0};
    json_t *value = json_read((const char *)data, size, &err);
    json_t *stepwise = read_in_steps((const char *)data, size);
    /* jansson passes over some NUL bytes. */
    require(!stepwise == !value || memchr(data, 0, size));
    json_decref(stepwise);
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
