/*
 * Checks a large request while it is still packed. Unpacking can turn two bytes into a hundred, so
 * what would be refused anyway is refused here, in one pass that allocates nothing.
 */
#ifndef DAEMON_REQUEST_PRECHECK_H
#define DAEMON_REQUEST_PRECHECK_H

#include "proto/field.h"
#include "proto/wire.h"

/*
 * Fails as fields_check() does, or with -EINVAL for a list that is over its limit. `envelope` then
 * has the request's id, stream and flags but no kind, which is enough to answer it.
 */
int request_precheck(struct cursor bytes, WireRequest *envelope, struct error *error);

#endif
