/*
 * The caller's structs that carry their size. A program may have been compiled against any
 * release's header, so its struct can be shorter than ours, or longer.
 */
#ifndef CLIENT_LIBRARY_SUPPORT_SIZED_STRUCT_H
#define CLIENT_LIBRARY_SUPPORT_SIZED_STRUCT_H

#include <stddef.h>

struct sized_type {
    const char *name;
    size_t least, known;
};

/* `last` is the last field that the struct had when it was first released: never change it. */
#define SIZED(type, last)                                                                          \
    (&(const struct sized_type){#type,                                                             \
                                offsetof(struct type, last) + sizeof(((struct type *)0)->last),    \
                                sizeof(struct type)})

/* Checks the `size` that starts a caller's struct. Failures are reported. */
int sized_check(const void *given, const struct sized_type *type);

/* Copies a caller's struct. Fields that it lacks are zero, as all are for NULL; those that we do
 * not know must be zero. */
int sized_read(void *copy, const void *given, const struct sized_type *type);

#endif
