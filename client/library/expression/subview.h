/*
 * An expression's view is laid out as if its values were stored in C order, so a program can slice
 * or transpose it like any other view. This does the same to the arrays that it reads.
 */
#ifndef CLIENT_LIBRARY_EXPRESSION_SUBVIEW_H
#define CLIENT_LIBRARY_EXPRESSION_SUBVIEW_H

#include <gpuoffload.h>

/* `arrays` broadcast to the shape of `whole`, and afterwards have that of `part`. Reports a
 * failure.
 */
int subview_apply(struct gpuoffload_view *arrays, uint32_t count,
                  const struct gpuoffload_view *whole, const struct gpuoffload_view *part);

#endif
