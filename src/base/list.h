/* A doubly linked list whose links live inside its items. A zeroed list or link is empty. */
#pragma once

#include <stddef.h>

struct link {
    struct link *next, *previous;
};

struct list {
    struct link *first, *last;
    size_t count;
};

static inline void *list_item_at(struct link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* Gives the item that holds `link` as its `member`, or NULL if `link` is NULL. */
#define list_item(link, type, member) ((type *)list_item_at(link, offsetof(type, member)))

/* Visits each item in order. The body may remove or free the item that it is given. */
#define list_each(item, list, type, member)                                                        \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration takes none */                     \
    for (type *item = list_item((list)->first, type, member), *item##_next = NULL;                 \
         (item) && (item##_next = list_item((item)->member.next, type, member), 1);                \
         (item) = item##_next)

/* `after` is NULL to insert at the front. */
static inline void list_insert(struct list *list, struct link *after, struct link *link)
{
    link->previous = after;
    link->next = after ? after->next : list->first;
    *(after ? &after->next : &list->first) = link;
    *(link->next ? &link->next->previous : &list->last) = link;
    list->count++;
}

static inline void list_append(struct list *list, struct link *link)
{
    list_insert(list, list->last, link);
}

static inline void list_remove(struct list *list, struct link *link)
{
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    *link = (struct link){0};
    list->count--;
}
