/* The errors that tell a client that the daemon itself has run out of something. */
#ifndef DAEMON_RUNTIME_SHORTAGE_H
#define DAEMON_RUNTIME_SHORTAGE_H

#include "base/error.h"

static inline int error_no_memory(struct error *error)
{
    return error_set(error, -ENOMEM, "the daemon is out of memory");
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
