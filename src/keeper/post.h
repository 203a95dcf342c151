/*
 * A keeper's post: the files by which any daemon finds it and its work. It listens on the socket
 * for as long as it lives, so a refused or closed connection means that it is gone. The journal
 * holds one record, of its latest attempt: {"token"} from just before the start, then with
 * "leader" and "birth", and at last the outcome, which has "ended".
 */
#pragma once

#include "model/home.h"

struct post {
    char name[20];
    int listener, journal;
};

enum post_file { POST_SOCKET, POST_JOURNAL, POST_LEDGER, POST_BELL };

char *post_path(const struct home *home, const char *name, enum post_file file);

int post_create(struct post *post, const struct home *home, struct error *err);
void post_close(struct post *post);
void post_remove(const struct home *home, const char *name);

/* Whether no keeper is at it, or ever will be. */
bool post_is_abandoned(const struct home *home, const char *name);

/* Returns -1 and sets errno. */
int journal_write(int journal, const json_t *record);

/* An empty object if nothing was ever begun; NULL if the journal is missing or torn. */
json_t *journal_read(const struct home *home, const char *name);
