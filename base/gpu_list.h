/*
 * Reads a list of GPUs such as "0-3, 7, GPU-5d1e". Its words are separated by commas or blanks. The
 * configuration checks the list with this, and the CUDA back end matches its entries to real GPUs.
 */
#ifndef BASE_GPU_LIST_H
#define BASE_GPU_LIST_H

#include <stddef.h>

#include "base/error.h"

/* One GPU of a list. A range gives an entry for each of its indices. */
struct gpu_list_entry {
    long index;       /* -1 if it is given by its UUID */
    const char *uuid; /* the start of the UUID, without "GPU-" or "MIG-" and not terminated */
    size_t uuid_length;
    const char *word; /* as it was written, for messages, and not terminated */
    int word_length;
};

/* Set `rest` to the text and zero the others. */
struct gpu_list {
    const char *rest;
    long last_index; /* of the range that is being read */
    struct gpu_list_entry entry;
};

/* Returns 1 with the next GPU in `list->entry`, 0 at the end, or -EINVAL. A list that names no GPU
 * is an error. */
int gpu_list_next(struct gpu_list *list, struct error *error);

#endif
