/* Recognises files that are not .npy by their first bytes, so that a refusal can say what to do. */
#ifndef CLIENT_CTL_FILES_FORMAT_GUESS_H
#define CLIENT_CTL_FILES_FORMAT_GUESS_H

#include <stddef.h>

struct foreign_format {
    const char *name;   /* completes "FILE is ..." */
    const char *advice; /* how to get something that we read */
};

/* NULL if it looks like nothing in particular. */
const struct foreign_format *foreign_recognise(const unsigned char *start, size_t size);

#endif
