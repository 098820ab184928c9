/*
 * Opens the arrays of names, as the user writes them: NAME or NAME:KEY. A command opens each name
 * once, so all the keys that it reads are of one version.
 */
#ifndef CLIENT_CTL_SESSION_NAMED_H
#define CLIENT_CTL_SESSION_NAMED_H

#include "client/ctl/session/session.h"

/*
 * The session owns the result. If `*key` is NULL, `given` may end in a key, which `*key` then
 * points to. A name may have colons of its own, so the longest that exists is taken.
 */
const struct opened_name *name_open(struct session *session, const char *given, const char **key);

/* Fails if `given`, as a new name, already stands for a key of another. */
void name_check_is_no_key(struct session *session, const char *given);

/* Returns the number of the array with this key or, for NULL, of the only one. Otherwise it lists
 * the arrays and fails. */
size_t name_choose(const struct opened_name *name, const char *key);

/* The session owns the buffer. */
struct gpuoffload_buffer *name_buffer(struct session *session, const struct opened_name *name,
                                      size_t index);

#endif
