/* Makes and frees expressions. One never changes, and the daemon knows nothing of it. */
#ifndef CLIENT_LIBRARY_RESOURCES_EXPRESSION_H
#define CLIENT_LIBRARY_RESOURCES_EXPRESSION_H

#include "client/library/expression/value.h"
#include "client/library/resources/buffer.h"

/* Tells whether the view is that of an expression or a scalar, rather than of memory. */
static inline bool view_is_computed(const struct gpuoffload_view *view)
{
    return view->buffer && view->buffer->kind != BUFFER_MEMORY;
}

/* Adds any view to the graph, as a load, a weak value or a copy of an expression. */
struct value graph_add_view(struct graph *graph, const struct gpuoffload_view *view);

#endif
