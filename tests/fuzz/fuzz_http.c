/*
 * A request for the live page, as CivetWeb hands it on. The lines are its method, its path, its
 * Host and its query. Only a GET with the token, for a name of loopback, may reach the routes.
 *
 * The linker leads the server's calls of CivetWeb here, so nothing listens.
 */
#include "fuzz.h"

#include <civetweb.h>
#include <regex.h>

#include "cli/view/server.h"

#define TOKEN "0123456789abcdef0123456789abcdef"

struct mg_connection {
    struct mg_request_info request;
    const char *host;
    json_t *query; /* What reached the routes, or NULL. */
};

static struct mg_callbacks callbacks;
static regex_t loopback;

__typeof__(mg_start) __wrap_mg_start;
__typeof__(mg_get_request_info) __wrap_mg_get_request_info;
__typeof__(mg_get_header) __wrap_mg_get_header;
__typeof__(mg_response_header_start) __wrap_mg_response_header_start;
__typeof__(mg_response_header_add) __wrap_mg_response_header_add;
__typeof__(mg_response_header_send) __wrap_mg_response_header_send;
__typeof__(mg_write) __wrap_mg_write;

struct mg_context *__wrap_mg_start(const struct mg_callbacks *given, void *data,
                                   const char **options)
{
    (void)data, (void)options;
    callbacks = *given;
    return NULL;
}

const struct mg_request_info *__wrap_mg_get_request_info(const struct mg_connection *connection)
{
    return &connection->request;
}

const char *__wrap_mg_get_header(const struct mg_connection *connection, const char *name)
{
    return streq(name, "Host") ? connection->host : NULL;
}

int __wrap_mg_response_header_start(struct mg_connection *connection, int status)
{
    require(status >= 400 && !connection->query);
    return 0;
}

int __wrap_mg_response_header_add(struct mg_connection *connection, const char *name,
                                  const char *value, int length)
{
    (void)connection, (void)name, (void)value, (void)length;
    return 0;
}

int __wrap_mg_response_header_send(struct mg_connection *connection)
{
    (void)connection;
    return 0;
}

int __wrap_mg_write(struct mg_connection *connection, const void *bytes, size_t length)
{
    (void)connection;
    require(!memmem(bytes, length, TOKEN, strlen(TOKEN)));
    return length;
}

static void note_query(const struct exchange *exchange)
{
    exchange->connection->query = json_incref(exchange->query);
}

static struct server server = {note_query};

/* Returns the query that reached the routes, or NULL if the request was turned away. */
static json_t *serve(const char *method, const char *path, const char *host, const char *query)
{
    struct mg_connection connection = {
        {.request_method = method, .local_uri = path, .query_string = query, .user_data = &server},
        host};
    require(callbacks.begin_request(&connection) != 0); /* Or CivetWeb would look for a file. */
    return connection.query;
}

/* A value in the address that `berth view` prints must arrive byte for byte. */
static void check_value(const char *value)
{
    char *option = xasprintf("min=%s", value);
    char *address = server_address(&server, (char *[]){option, NULL});
    json_t *query = serve("GET", "/" TOKEN "/", "localhost", strchr(address, '?') + 1);
    require(json_array_size(query) == 1 && streq(text_of(json_array_get(query, 0)), option));
    json_decref(query);
    free(address);
    free(option);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!callbacks.begin_request) {
        server_start(&server, NULL);
        copy_text(server.token, sizeof server.token, TOKEN);
        require(regcomp(&loopback, "^(127\\.0\\.0\\.1|localhost|\\[::1])(:[0-9]*)?$",
                        REG_EXTENDED | REG_ICASE) == 0);
    }
    char *text = fuzz_text(data, size), *rest = text;
    const char *method = strsep(&rest, "\n"), *path = strsep(&rest, "\n");
    const char *host = strsep(&rest, "\n");
    bool is_allowed = streq(method, "GET") && host && skip_prefix(path, "/" TOKEN "/") &&
                      regexec(&loopback, host, 0, NULL, 0) == 0;
    json_t *query = serve(method, path, host, rest);
    require(is_allowed == (query != NULL));
    check_value(rest ? rest : "");
    json_decref(query);
    free(text);
    return 0;
}
