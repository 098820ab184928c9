/* Reads the whole of an input into one buffer. */
#ifndef CLIENT_CTL_SESSION_LOAD_H
#define CLIENT_CTL_SESSION_LOAD_H

#include "client/ctl/files/input.h"
#include "client/ctl/session/session.h"

/*
 * `place` is GPUOFFLOAD_HOST or the session's device; the session owns the result. If it does not
 * fit, the failure ends with `reason`, if there is one: why it is needed whole.
 */
struct gpuoffload_buffer *input_load(struct input *input, struct session *session, int place,
                                     const char *reason);

#endif
