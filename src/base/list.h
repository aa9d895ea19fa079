/* A circular, doubly linked list whose links lie inside its items. The head is a link too. */
#pragma once

#include "base/core.h"

struct list {
    struct list *previous;
    struct list *next;
};

static inline void list_init(struct list *head)
{
    head->previous = head;
    head->next = head;
}

static inline bool list_empty(const struct list *head)
{
    return head->next == head;
}

static inline void list_append(struct list *head, struct list *link)
{
    link->previous = head->previous;
    link->next = head;
    head->previous->next = link;
    head->previous = link;
}

/* Leaves `link` as an empty list, so removing it again does nothing. */
static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}
