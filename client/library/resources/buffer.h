/* Device and host buffers, and the few idle host buffers that are kept for staging. */
#ifndef CLIENT_LIBRARY_RESOURCES_BUFFER_H
#define CLIENT_LIBRARY_RESOURCES_BUFFER_H

#include "client/library/state/object_table.h"

struct named_layout {
    struct gpuoffload_layout layout;
    uint64_t shape[GPUOFFLOAD_MAX_NAMED_RANK];
};

struct gpuoffload_buffer {
    struct object object;
    size_t holders; /* the caller, and each step of an unfinished plan that names it */
    uint64_t size;
    int device;
    struct arena *arena; /* for a host buffer */
    uint8_t *data;
    struct named_layout *named; /* once opened or published */
};

/* One that the daemon does not know yet. NULL if out of memory. */
struct gpuoffload_buffer *buffer_new(struct gpuoffload *gpu, int device, uint64_t size);

/* Removes one holder. The last one releases it. */
void buffer_release(struct gpuoffload_buffer *buffer);

/* Releases the idle staging buffers, and says whether there were any. */
bool staging_release(struct gpuoffload *gpu);

#endif
