/*
 * An HTTP server on loopback that answers only GET, only under /TOKEN/, and only if the request's
 * Host is a name of loopback. The token keeps out the machine's other users. The check of the Host
 * keeps out a web site whose name has been made to resolve to 127.0.0.1.
 *
 * Each request is handled in a thread of its own.
 */
#pragma once

#include "base/json.h"

struct exchange {
    struct mg_connection *connection;
    const char *path; /* what follows /TOKEN/ */
    json_t *query;    /* an array of "name=value" and "name" */
};

struct server {
    void (*handle)(const struct exchange *exchange);
    char token[33];
    int port; /* 0 asks for any free port, and is replaced by it. */
};

/* Set `handle` and `port` first. The server runs until the process ends, and must last as long. */
int server_start(struct server *server, struct error *err);

/* `query` is a list of "name=value" and "name" that ends with NULL. The caller frees the result. */
char *server_address(const struct server *server, char *const *query);

void exchange_reply(const struct exchange *exchange, int status, const char *type,
                    const struct buffer *body);

/* Answers with the error's text. */
void exchange_fail(const struct exchange *exchange, const struct error *err);

/*
 * Answers with server-sent events. Sending takes over the event, and fails once the page is gone.
 */
void exchange_begin_events(const struct exchange *exchange);
int exchange_send_event(const struct exchange *exchange, json_t *event);
