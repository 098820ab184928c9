/*
 * Descriptors sent to a client and not yet received. The kernel counts them against the daemon's
 * own limit, even after the daemon has closed the socket, so each user may leave only so many.
 */
#ifndef DAEMON_QUOTA_DESCRIPTORS_IN_FLIGHT_H
#define DAEMON_QUOTA_DESCRIPTORS_IN_FLIGHT_H

#include "daemon/quota/user.h"

struct descriptors_in_flight {
    struct user *user;
    uint64_t count;
};

void descriptors_in_flight_add(struct descriptors_in_flight *transit);

/* Clears the count if the client has read all that was sent on `fd`. */
void descriptors_in_flight_review(struct descriptors_in_flight *transit, int fd);

/* The connection is ending. What is still unread stays counted until the client reads or closes. */
void descriptors_in_flight_close(struct descriptors_in_flight *transit, int fd);

#endif
