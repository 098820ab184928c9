/* Views: the helpers that build them, and their form on the wire. Nothing here needs the lock. */
#ifndef CLIENT_LIBRARY_RESOURCES_VIEW_H
#define CLIENT_LIBRARY_RESOURCES_VIEW_H

#include "client/library/resources/buffer.h"

/* `wire` points into this struct. */
struct operand {
    WireView wire;
    struct gpuoffload_view view;
};

/* Checks what the daemon cannot, and reports a failure as that of "the `role`". */
int operand_init(struct operand *operand, const struct gpuoffload_view *view,
                 const struct gpuoffload *gpu, const char *role);

#endif
