/*
 * Checks the caller's flags. Reduce flags, submit flags and operations share no bit, so one that is
 * passed in the wrong place can be recognised.
 */
#ifndef CLIENT_LIBRARY_SUPPORT_FLAGS_H
#define CLIENT_LIBRARY_SUPPORT_FLAGS_H

#include <gpuoffload.h>

#define REDUCE_FLAGS                                                                               \
    (GPUOFFLOAD_SKIP_NAN | GPUOFFLOAD_ALONG_AXIS | GPUOFFLOAD_EXACT | GPUOFFLOAD_PARTIAL |         \
     GPUOFFLOAD_ACCUMULATE)
#define SUBMIT_FLAGS (GPUOFFLOAD_BLOCK | GPUOFFLOAD_NO_WAIT | GPUOFFLOAD_TIMED)

/* On the wire the reduce flags start from bit 0. */
#define REDUCE_FLAGS_SHIFT 21

int flags_refuse(uint32_t others, const char *what);

/* Fails, and reports why, if `flags` has a bit outside `known`. */
static inline int flags_check(uint32_t flags, uint32_t known, const char *what)
{
    return flags & ~known ? flags_refuse(flags & ~known, what) : 0;
}

#endif
