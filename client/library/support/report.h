/*
 * Each thread has one latest failure, which gpuoffload_error() shows. Throughout the library, to
 * "report" a failure means to store it there.
 */
#ifndef CLIENT_LIBRARY_SUPPORT_REPORT_H
#define CLIENT_LIBRARY_SUPPORT_REPORT_H

#include <errno.h>

#include "base/error.h"

/* A public call that succeeds must leave this as it was. */
struct error *thread_error(void);

/* Each of these sets the thread's error and returns its code. */

#define report(code, ...) error_set(thread_error(), code, __VA_ARGS__)

static inline int report_error(const struct error *error)
{
    *thread_error() = *error;
    return error->code;
}

static inline int report_null(const char *what)
{
    return report(-EINVAL, "%s is NULL", what);
}

static inline int report_no_memory(const char *what)
{
    return report(-ENOMEM, "out of memory for %s", what);
}

#endif
