/*
 * Fits arrays of any rank into the library's views of rank 4. Neighbouring axes that every array
 * walks as one are folded together, so a lone array always fits. Where broadcasting or mixed orders
 * leave too many axes, the arrays at fault are copied out in full.
 */
#ifndef CLIENT_CTL_REDUCE_COLLAPSE_AXES_H
#define CLIENT_CTL_REDUCE_COLLAPSE_AXES_H

#include "client/ctl/files/array.h"
#include "client/ctl/reduce/request.h"
#include "client/ctl/session/session.h"

#define NO_AXIS (-1)

struct operand {
    const char *label; /* NULL if it was not given */
    struct array array;
    struct gpuoffload_buffer *buffer;
};

struct views {
    struct gpuoffload_view of[ELEMENTWISE_ROLES]; /* all of one shape */
    struct gpuoffload_view segments;
    int32_t axis;
    /* The shape that the results of these views have. */
    uint32_t line_rank;
    uint64_t line_shape[GPUOFFLOAD_MAX_RANK];
};

/* Views of operands[ROLE_COUNT], with their axes in reverse order if `backwards`, and with `axis`
 * kept apart. Returns false if they do not fit. */
bool views_try_fold(struct views *views, const struct operand *operands, bool backwards, int axis);

/* The same, but replaces operands by copies if it must. */
void views_fold(struct views *views, struct session *session, struct operand *operands,
                bool backwards, int axis);

/* Its elements, in a buffer of the session's if they were on a device. */
const void *operand_elements(const struct operand *operand, struct session *session);

#endif
