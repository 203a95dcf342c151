#include "cli/view/server.h"

#include <civetweb.h>
#include <pthread.h>
#include <strings.h>
#include <sys/random.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/view/launch.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

enum status { OK = 200, BAD_REQUEST = 400, FORBIDDEN = 403, NOT_ALLOWED = 405, FAILED = 500 };

/* With Trusted Types and no policy, the browser itself refuses to turn any text into markup. */
static const char *const headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"Cache-Control", "no-store"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Allow", "GET"},
    {"Connection", "close"},
};

static void begin_reply(struct mg_connection *connection, int status, const char *type)
{
    mg_response_header_start(connection, status);
    mg_response_header_add(connection, "Content-Type", type, -1);
    for (size_t i = 0; i < LENGTH(headers); i++)
        mg_response_header_add(connection, headers[i][0], headers[i][1], -1);
}

void exchange_reply(const struct exchange *exchange, int status, const char *type,
                    const struct buffer *body)
{
    char *length = xasprintf("%zu", body->length);
    begin_reply(exchange->connection, status, type);
    mg_response_header_add(exchange->connection, "Content-Length", length, -1);
    mg_response_header_send(exchange->connection);
    mg_write(exchange->connection, buffer_text(body), body->length);
    free(length);
}

static int reply_text(const struct exchange *exchange, enum status status, const char *text)
{
    struct buffer body = {0};
    text_add_inert(&body, text);
    exchange_reply(exchange, status, PLAIN_TEXT, &body);
    buffer_free(&body);
    return status;
}

void exchange_fail(const struct exchange *exchange, const struct error *err)
{
    reply_text(exchange, err->refused ? BAD_REQUEST : FAILED, err->text);
}

void exchange_begin_events(const struct exchange *exchange)
{
    begin_reply(exchange->connection, OK, "text/event-stream");
    mg_response_header_send(exchange->connection);
}

int exchange_send_event(const struct exchange *exchange, json_t *event)
{
    struct buffer text = {0};
    buffer_add_text(&text, "data: ");
    json_write(&text, event);
    buffer_add_text(&text, "\n\n");
    bool sent = mg_write(exchange->connection, text.data, text.length) == (int)text.length;
    buffer_free(&text);
    json_decref(event);
    return sent ? 0 : -1;
}

/* Any port will do, as the user may have forwarded ours to another. */
static bool is_loopback_name(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < LENGTH(names); i++) {
        if (strncasecmp(host, names[i], strlen(names[i])) != 0)
            continue;
        const char *port = host + strlen(names[i]);
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    }
    return false;
}

/* Returns NULL if the token is wrong. The time that this takes does not tell how wrong. */
static const char *path_after_token(const char *path, const char *token)
{
    size_t length = strlen(token);
    if (!path || strlen(path) < length + 2)
        return NULL;
    volatile unsigned char difference = (path[0] ^ '/') | (path[length + 1] ^ '/');
    for (size_t i = 0; i < length; i++)
        difference |= path[i + 1] ^ token[i];
    return difference ? NULL : path + length + 2;
}

static json_t *decode_query(const char *text)
{
    struct strings parts = {0};
    strings_split(&parts, text ? text : "", "&");
    for (size_t i = 0; i < parts.count; i++) {
        int length = strlen(parts.items[i]);
        mg_url_decode(parts.items[i], length, parts.items[i], length + 1, true);
    }
    json_t *query = json_from_strings(parts.items);
    strings_free(&parts);
    return query;
}

static void *handle(void *data)
{
    const struct exchange *exchange = data;
    const struct server *server = mg_get_request_info(exchange->connection)->user_data;
    server->handle(exchange);
    return NULL;
}

/*
 * Debian builds the library with stacks of 100 kB, so the handler gets a thread with a usual one.
 */
static void handle_on_full_stack(struct exchange *exchange)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, handle, exchange) == 0)
        pthread_join(thread, NULL);
    else
        reply_text(exchange, FAILED, "cannot start a thread; see 'ulimit -u'");
}

/* This never returns 0, so the library handles no request itself, and serves no file. */
static int on_request(struct mg_connection *connection)
{
    const struct mg_request_info *request = mg_get_request_info(connection);
    const struct server *server = request->user_data;
    struct exchange exchange = {connection, path_after_token(request->local_uri, server->token)};
    if (!is_loopback_name(mg_get_header(connection, "Host")) || !exchange.path)
        return reply_text(&exchange, FORBIDDEN,
                          "This is not the page's address; use all of the one that 'berth view' "
                          "printed.");
    if (!streq(request->request_method, "GET"))
        return reply_text(&exchange, NOT_ALLOWED, "This page only reads.");
    exchange.query = decode_query(request->query_string);
    handle_on_full_stack(&exchange);
    json_decref(exchange.query);
    return OK;
}

static int draw_token(struct server *server, struct error *err)
{
    unsigned char bytes[sizeof server->token / 2];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return fail_errno(err, "cannot draw a secret for the page's address");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(server->token + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

int server_start(struct server *server, struct error *err)
{
    if (draw_token(server, err) < 0 || view_check_port(server->port, err) < 0)
        return -1;
    char address[sizeof "127.0.0.1:65535"];
    snprintf(address, sizeof address, "127.0.0.1:%u", (uint16_t)server->port);
    /* clang-format off */
    const char *options[] = {
        "listening_ports", address,
        "num_threads", "32",
        "request_timeout_ms", "10000",
        "max_request_size", "65536",
        "tcp_nodelay", "1",
        NULL,
    };
    /* clang-format on */
    mg_init_library(0);
    struct mg_context *context =
        mg_start(&(struct mg_callbacks){.begin_request = on_request}, server, options);
    struct mg_server_port listening;
    if (!context || mg_get_server_ports(context, 1, &listening) != 1)
        return fail(err, "cannot serve on %s; try again, or choose a port with --port", address);
    server->port = listening.port;
    return 0;
}

static void add_encoded(struct buffer *out, const char *text)
{
    size_t room = 3 * strlen(text) + 1;
    buffer_commit(out, mg_url_encode(text, buffer_reserve(out, room), room));
}

char *server_address(const struct server *server, char *const *query)
{
    struct buffer address = {0};
    buffer_printf(&address, "http://127.0.0.1:%d/%s/", server->port, server->token);
    for (char *const *option = query; *option; option++) {
        const char *equals = strchrnul(*option, '=');
        buffer_printf(&address, "%c%.*s%s", option == query ? '?' : '&', (int)(equals - *option),
                      *option, *equals ? "=" : "");
        add_encoded(&address, equals + (*equals != '\0'));
    }
    return buffer_take(&address);
}
