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

/* Gives the time at which a call that starts now should first look for an interrupt. */
uint64_t interrupt_next_check(const struct gpuoffload *gpu);

/* Asks the program whether to give up, if it is time to, and then moves that time on. Call it
 * without the lock. */
bool interrupt_check(const struct gpuoffload *gpu, uint64_t *next_check);

static inline int report_interrupt(const char *what)
{
    return report(-EINTR, "interrupted while waiting for %s", what);
}

int wait_until_met(struct gpuoffload *gpu, wait_condition *is_met, const void *subject,
                   uint64_t deadline);

/* Returns 0, -ETIMEDOUT, -EINTR or the connection's failure, and reports nothing. */
static inline int wait_quietly(struct gpuoffload *gpu, wait_condition *is_met, const void *subject,
                               uint64_t deadline)
{
    return is_met(gpu, subject) ? 0 : wait_until_met(gpu, is_met, subject, deadline);
}

/* Returns 0, or reports why the wait for `what` failed. */
int wait_for(struct gpuoffload *gpu, wait_condition *is_met, const void *subject, uint64_t deadline,
             const char *what);

/* Waits until the operation is done, and returns its status. A failure is reported. */
int operation_wait(struct gpuoffload_operation *operation, uint64_t deadline);

#endif
