/*
 * Limits the descriptors that a user can make the daemon hold. A descriptor is in flight from when
 * it is sent until the client reads it. The kernel counts it against the daemon's own limit for all
 * that time, even after the daemon has closed the socket.
 */
#ifndef DAEMON_QUOTA_DESCRIPTORS_IN_FLIGHT_H
#define DAEMON_QUOTA_DESCRIPTORS_IN_FLIGHT_H

#include "daemon/quota/user.h"

/* The descriptors that were sent on one socket and may still be unread. */
struct descriptors_in_flight {
    struct list link; /* It is in its user's list while `count` is not 0. */
    struct user *user;
    int socket;
    uint64_t count;
};

void descriptors_in_flight_init(struct descriptors_in_flight *sent, struct user *user, int socket);

/* Counts one more descriptor. */
void descriptors_in_flight_add(struct descriptors_in_flight *sent);

/* Call this before closing the socket. Unread descriptors stay counted until the client reads them
 * or closes its end. */
void descriptors_in_flight_close(struct descriptors_in_flight *sent);

/* Fails with -EMFILE unless the user's share of the daemon's descriptors has room for two more,
 * which is what a connection or a new arena takes. Administrators always pass. */
int user_check_descriptor_share(struct user *user, struct error *error);

/* Fails as above, or with -EDQUOT, if this user may not be sent another descriptor for now. */
int user_check_descriptors(struct user *user, struct error *error);

#endif
