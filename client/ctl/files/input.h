/*
 * An array to read from front to back: a .npy file or raw elements, from a path or a pipe. Its
 * elements come out in this machine's byte order. A file of the wrong length is refused when it is
 * opened, and a pipe when its end is reached, so no result comes from part of an array.
 */
#ifndef CLIENT_CTL_FILES_INPUT_H
#define CLIENT_CTL_FILES_INPUT_H

#include <sys/types.h>

#include "client/ctl/files/array.h"
#include "client/ctl/files/format_guess.h"

struct input {
    const char *label; /* for messages */
    struct array array;
    bool length_unknown; /* raw elements from a pipe, until their end; the shape is (0,) so far */
    bool rewindable;

    int fd;
    bool swapped;
    off_t start;       /* of the elements, if rewindable */
    uint64_t consumed; /* bytes of elements */
    /* What was read to recognise the file, and how much of it has been handed on. */
    unsigned char ahead[FORMAT_GUESS_SIZE];
    size_t ahead_size, ahead_used;
};

/* `path` may be "-". With a `dtype`, a file of no known format is raw, and a .npy must be of that
 * type. `raw_hint` ends the refusal of a file that looks like nothing known. */
void input_open(struct input *input, const char *path, enum gpuoffload_dtype dtype,
                const char *raw_hint);
void input_close(struct input *input);

/* Returns how many elements it read, which is less than `count` only at the end. */
uint64_t input_read(struct input *input, void *elements, uint64_t count);

void input_rewind(struct input *input);

#define INPUT_HINT_DTYPE "if it is bare elements with no header, give their type with --dtype"

#endif
