#include "client/ids.h"

#include "base/alloc.h"
#include "base/text.h"

int client_find_id(struct berth *client, const char *text, struct label *id, struct error *err)
{
    struct job_id parsed;
    if (job_id_parse(text, &parsed, NULL) == 0) {
        *id = job_id_format(parsed);
        return 0;
    }
    json_t *request = message_create("name");
    put_text(request, "name", text);
    json_t *answer = client_call(client, request, err);
    int result = answer ? 0 : -1;
    copy_text(id->text, sizeof id->text, get_text(answer, "id"));
    json_decref(answer);
    return result;
}

int client_find_ids(struct berth *client, struct strings *texts, size_t count, struct error *err)
{
    for (size_t i = 0; i < MIN(count, texts->count); i++) {
        struct label id;
        if (client_find_id(client, texts->items[i], &id, err) < 0)
            return -1;
        free(texts->items[i]);
        texts->items[i] = xstrdup(id.text);
    }
    return 0;
}

static int replace_name(struct berth *client, json_t *text, struct error *err)
{
    struct label id;
    return client_find_id(client, text_of(text), &id, err) < 0 ? -1
                                                               : json_string_set(text, id.text);
}

json_t *client_call_about(struct berth *client, json_t *request, struct error *err)
{
    int result = get(request, "id") ? replace_name(client, get(request, "id"), err) : 0;
    for (size_t i = 0; result == 0 && i < json_array_size(get(request, "ids")); i++)
        result = replace_name(client, json_array_get(get(request, "ids"), i), err);
    if (result == 0)
        return client_call(client, request, err);
    json_decref(request);
    return NULL;
}
