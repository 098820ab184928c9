/*
 * Waits for something that only the daemon can bring about. The first thread to wait becomes the
 * reader: it watches the socket and handles everyone's replies. Later threads become its followers.
 * Every wait lets go of the lock while it sleeps.
 */
#ifndef CLIENT_LIBRARY_CONNECTION_WAIT_H
#define CLIENT_LIBRARY_CONNECTION_WAIT_H

#include "client/library/connection/connection.h"

/* Turns a caller's timeout into a deadline. It needs no lock. */
uint64_t deadline_in(int timeout_ms);

bool wait_until_met(struct gpuoffload *gpu, wait_condition *is_met, const void *subject,
                    uint64_t deadline);

/* Returns false, and reports nothing, if the deadline passes or the connection fails first. */
static inline bool wait_quietly(struct gpuoffload *gpu, wait_condition *is_met, const void *subject,
                                uint64_t deadline)
{
    return is_met(gpu, subject) || wait_until_met(gpu, is_met, subject, deadline);
}

/* Returns 0, or reports why the wait for `what` failed. */
int wait_for(struct gpuoffload *gpu, wait_condition *is_met, const void *subject, uint64_t deadline,
             const char *what);

/* Waits until the operation is done, and returns its status. A failure is reported. */
int operation_wait(struct gpuoffload_operation *operation, uint64_t deadline);

#endif
