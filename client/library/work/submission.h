/*
 * An operation on its way from a public call to the socket, or into a plan. It lives on the
 * caller's stack, and its functions take the lock themselves. The first failure sticks, so a
 * caller describes the whole operation and checks once, when it sends.
 */
#ifndef CLIENT_LIBRARY_WORK_SUBMISSION_H
#define CLIENT_LIBRARY_WORK_SUBMISSION_H

#include "client/library/resources/stream.h"
#include "client/library/resources/view.h"

/* A reduction has the most: four inputs and an output for each operation. */
#define MAX_OPERANDS (4 + OP_END)

struct submission {
    int status;
    struct gpuoffload_stream *stream;
    struct gpuoffload_submit options;
    WireRequest request;
    struct expectation expectation;
    struct gpuoffload_operation **latest; /* comes to hold the operation, in place of another */
    size_t operand_count;
    struct operand operands[MAX_OPERANDS];
};

/* Returns `status`. */
int submission_begin(struct submission *submission, struct gpuoffload_stream *stream,
                     const struct gpuoffload_submit *submit);

/* The view as a message that lasts as long as the submission. */
WireView *submission_view(struct submission *submission, const struct gpuoffload_view *view,
                          const char *role);

/* The same, but NULL for a view that was left out. */
static inline WireView *submission_optional_view(struct submission *submission,
                                                 const struct gpuoffload_view *view,
                                                 const char *role)
{
    return view->buffer ? submission_view(submission, view, role) : NULL;
}

/* Sends `request`, or records it on a plan's stream. */
int submission_send(struct submission *submission);

/* Whether an operation could be submitted without waiting. Expects the lock to be held. */
bool submission_has_room(const struct gpuoffload *gpu);

#endif
