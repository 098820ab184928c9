/*
 * Divides bookkeeping_limit among the things that clients can make the daemon hold in its own
 * memory. Each kind has its own part, so a user who has used up one can still free it with another.
 */
#ifndef DAEMON_REQUEST_BOOKKEEPING_H
#define DAEMON_REQUEST_BOOKKEEPING_H

#include "daemon/session/client.h"

void bookkeeping_divide(struct clients *clients, uint64_t limit_bytes);

#endif
