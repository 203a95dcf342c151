/*
 * Copies jobs' folders into a folder of the user's. A sender turns the folders into events, and a
 * receiver turns the events into files. Under --remote the two are on different machines.
 */
#pragma once

#include "client/client.h"
#include "client/fetch/events.h"

/* Sends the folder of each started job that `id` names. A folder's failure is only an event. */
int fetch_send(struct berth *client, const char *id, fetch_sink *sink, void *data,
               struct error *err);

/* Set `dest` in a zeroed struct, or leave it NULL for the default, which is berth-ID. */
struct receiver {
    const char *dest;
    char *folder; /* `dest`, or the default */
    bool is_batch, ended;
    struct destination *current;
    struct strings fetched;  /* the ids of the jobs */
    struct strings problems; /* why each of the other jobs' folders did not come */
    struct strings notices;
};

/* Its `data` is a struct receiver. */
fetch_sink receiver_take;

/* Returns {folder, jobs, notices}, or fails with the first problem unless every folder has come. */
json_t *receiver_conclude(const struct receiver *receiver, struct error *err);

/* Discards a folder that has only partly come. */
void receiver_free(struct receiver *receiver);
