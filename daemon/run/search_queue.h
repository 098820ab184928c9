/*
 * Decides which searches of a matrix share a pass. Each user has at most one pass of a matrix
 * running, and the searches that arrive meanwhile all go in its next one. So a search never waits
 * for company, and a device that is busier runs larger batches.
 *
 * Users with only a little waiting pool it in one pass. A user with more has passes of its own,
 * which take their turns on the device with that user's other work, and hold up nobody else.
 */
#ifndef DAEMON_RUN_SEARCH_QUEUE_H
#define DAEMON_RUN_SEARCH_QUEUE_H

#include "daemon/run/pass.h"

/* `member->when_over` is made in its user's line, once all its queries are finished, or it has
 * failed or been cancelled. */
void search_queue_join(struct pass_member *member);

/* A member that shares a pass with others is over only when that pass is. */
void search_queue_cancel(struct pass_member *member);

#endif
