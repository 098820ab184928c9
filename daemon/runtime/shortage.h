/* The errors that tell a client that the daemon itself has run out of something. */
#ifndef DAEMON_RUNTIME_SHORTAGE_H
#define DAEMON_RUNTIME_SHORTAGE_H

#include <inttypes.h>

#include "base/error.h"

static inline int error_no_memory(struct error *error)
{
    return error_set(error, -ENOMEM, "the daemon is out of memory");
}

static inline int error_too_many_mappings(struct error *error, const char *user, uint64_t count,
                                          const char *things)
{
    return error_set(error, -ENOMEM,
                     "user %s has %" PRIu64 " %s, which is their share of the daemon's memory "
                     "mappings; use fewer and larger buffers, or raise vm.max_map_count",
                     user, count, things);
}

/* `code` is -ENOMEM or -EMFILE. */
static inline int error_shortage(struct error *error, int code)
{
    if (code == -ENOMEM)
        return error_no_memory(error);
    return error_set(
        error, -EMFILE,
        "the daemon is out of file descriptors; raise its limit (LimitNOFILE=, ulimit -n)");
}

#endif
