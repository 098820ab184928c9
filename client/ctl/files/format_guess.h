/* Recognises files that are not .npy by their first bytes, so that a refusal can say what to do. */
#ifndef CLIENT_CTL_FILES_FORMAT_GUESS_H
#define CLIENT_CTL_FILES_FORMAT_GUESS_H

#include <stddef.h>

struct guessed_format {
    const char *name;   /* completes "FILE is ..." */
    const char *advice; /* how to get something that we read */
};

/* Returns NULL if the bytes look like no format in particular. */
const struct guessed_format *format_guess(const unsigned char *start, size_t size);

#endif
