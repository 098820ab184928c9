/*
 * Waiting for something that only the daemon can bring about. The first thread to wait becomes
 * the reader: it watches the socket and handles everyone's replies. The others sleep until their
 * own condition holds, or until the reader leaves and one of them must take over.
 */
#ifndef CLIENT_LIBRARY_CONNECTION_WAIT_H
#define CLIENT_LIBRARY_CONNECTION_WAIT_H

#include "client/library/connection/connection.h"

#define DEADLINE_NEVER UINT64_MAX

/* Called by any thread, with the lock held. Only traffic on the socket may make it true. */
typedef bool wait_condition(const struct gpuoffload *gpu, const void *subject);

/* From a caller's timeout. Needs no lock. */
uint64_t deadline_in(int timeout_ms);

bool wait_until_met(struct gpuoffload *gpu, wait_condition *is_met, const void *subject,
                    uint64_t deadline);

/* Lets go of the lock meanwhile. False if the deadline passes or the connection fails first. */
static inline bool wait_quietly(struct gpuoffload *gpu, wait_condition *is_met, const void *subject,
                                uint64_t deadline)
{
    return is_met(gpu, subject) || wait_until_met(gpu, is_met, subject, deadline);
}

/* The same, but reports why it did not get `what`. */
int wait_for(struct gpuoffload *gpu, wait_condition *is_met, const void *subject, uint64_t deadline,
             const char *what);

void waiters_wake(struct gpuoffload *gpu);

#endif
