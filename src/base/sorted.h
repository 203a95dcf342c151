/*
 * Keeps a list in order. Its finger, which starts as NULL, points to the link that was inserted
 * last. An insertion is quick at either end and near the finger, so a run of them is linear.
 */
#pragma once

#include <stdbool.h>

#include "base/list.h"

/* A link goes after those that it equals. */
static inline void sorted_insert(struct list *list, struct link **finger, struct link *link,
                                 bool (*precedes)(struct link *a, struct link *b))
{
    struct link *after = list->last;
    if (after && precedes(link, list->first))
        after = NULL;
    else if (*finger && precedes(link, after))
        after = *finger;
    while (after && precedes(link, after))
        after = after->previous;
    while (after && after->next && !precedes(link, after->next))
        after = after->next;
    list_insert(list, after, link);
    *finger = link;
}

static inline void sorted_remove(struct list *list, struct link **finger, struct link *link)
{
    if (*finger == link)
        *finger = link->previous;
    list_remove(list, link);
}
