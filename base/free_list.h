/*
 * A free list keeps blocks of one size for reuse, so that a steady flow of work allocates nothing.
 * It is capped, so that a burst does not leave all of its blocks behind. It never writes into a
 * block, and it has no lock of its own.
 */
#ifndef BASE_FREE_LIST_H
#define BASE_FREE_LIST_H

#include <stdbool.h>
#include <stdlib.h>

/* This is enough for the full windows of two clients. */
#define FREE_LIST_CAPACITY 2048

/* A zeroed free list is empty. */
struct free_list {
    size_t count;
    void *blocks[FREE_LIST_CAPACITY];
};

/* Returns the block that was pushed last, as it was left, or NULL if the list is empty. */
static inline void *free_list_pop(struct free_list *list)
{
    if (list->count == 0)
        return NULL;
    void *block = list->blocks[--list->count];
    list->blocks[list->count] = NULL; /* Otherwise a leak checker would see it as still held. */
    return block;
}

/* Keeps `block` unless the list already has `limit` blocks, which is at most the capacity. If this
 * returns false, the block is still the caller's. */
static inline bool free_list_push(struct free_list *list, void *block, size_t limit)
{
#ifdef FREE_LIST_KEEPS_NOTHING /* The fuzzers define this, because reuse hides a use after free.   \
                                */
    limit = 0;
#endif
    if (list->count >= limit)
        return false;
    list->blocks[list->count++] = block;
    return true;
}

/* Works like malloc(). */
static inline void *free_list_take(struct free_list *list, size_t size)
{
    return free_list_pop(list) ?: malloc(size);
}

/* Works like free(). */
static inline void free_list_give(struct free_list *list, void *block)
{
    if (!free_list_push(list, block, FREE_LIST_CAPACITY))
        free(block);
}

#endif
