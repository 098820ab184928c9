/* Builds views, and turns them into messages for the wire. Nothing here needs the lock. */
#ifndef CLIENT_LIBRARY_RESOURCES_VIEW_H
#define CLIENT_LIBRARY_RESOURCES_VIEW_H

#include "client/library/resources/buffer.h"

/* A view inside a request. `wire` points into `view`, so the struct must not be moved. */
struct view_message {
    WireView wire;
    struct gpuoffload_view view;
};

/* Reports a view whose type or rank is bad, or that a failed helper gave. */
int view_check_form(const struct gpuoffload_view *view);

/* Checks what the daemon cannot check. The message of a failure starts with "the `role`". */
int view_message_init(struct view_message *message, const struct gpuoffload_view *view,
                      const struct gpuoffload *gpu, const char *role);

#endif
