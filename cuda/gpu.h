/*
 * What the back end holds on one GPU: its context, kernels, scratch memory and channels.
 * Everything is made when it opens, so running a job allocates nothing from the driver.
 */
#ifndef CUDA_GPU_H
#define CUDA_GPU_H

#include "compute/backend.h"
#include "cuda/driver.h"
#include "cuda/kernel.h"
#include "cuda/program/launch.h"
#include "cuda/search/launch.h"

/*
 * A channel is a CUDA stream, which is not what a client calls a stream. Copies in each direction
 * and kernels overlap only if they are on different channels. Small jobs have a priority
 * channel beside each ordinary one, so that they do not wait behind its slices.
 */
enum channel {
    CHANNEL_UPLOAD,
    CHANNEL_DOWNLOAD,
    CHANNEL_COMPUTE,
    CHANNEL_PRIORITY_UPLOAD,
    CHANNEL_PRIORITY_DOWNLOAD,
    CHANNEL_PRIORITY_COMPUTE,
    CHANNEL_END
};

#define ORDINARY_CHANNELS CHANNEL_PRIORITY_UPLOAD
#define COMPUTE_CHANNELS 2

static inline enum channel priority_channel(enum channel ordinary)
{
    return ordinary + ORDINARY_CHANNELS;
}

static inline enum channel ordinary_channel(enum channel channel)
{
    return channel % ORDINARY_CHANNELS;
}

#define CHANNEL_SLICES 8

#define MAX_STATES (1u << 17)
#define MAX_CELL_BYTES (UINT64_C(16) << 20)
/* This holds 2^21 values of 8 bytes with their mask, and is a third of an H100's cache. */
#define PIECE_BYTES (UINT64_C(18) << 20)
#define MAX_LEAVES 64
#define MAX_CARRIED_ROWS WARP_THREADS

/* The layout of a compute channel's scratch memory. Its slices run in order, so they share it. */
struct scratch {
    struct report report;
    struct span spans[MAX_SPANS];
    struct state merged[2 * MAX_STATES / BLOCK_THREADS];
    union {
        struct state states[MAX_STATES];
        double edges[HISTOGRAM_MAX_BINS + 1];
    };
    uint64_t cells[MAX_CELL_BYTES / sizeof(uint64_t)];
    uint64_t image[MAX_IMAGE_BYTES / sizeof(uint64_t)];
    /* Each result is padded to a multiple of TILE_LENGTH bytes, to align the next. */
    _Alignas(BACKEND_ALIGNMENT) uint8_t piece[PIECE_BYTES + PROGRAM_MAX_RESULTS * TILE_LENGTH];
};

/* Pinned and mapped: what one slice of a compute channel exchanges with the host. */
struct mailbox {
    struct report report;
    struct state leaves[MAX_LEAVES];
    struct exact exacts[MAX_CARRIED_ROWS];
    struct search_mail search;
    struct span spans[MAX_SPANS];
    uint64_t image[MAX_IMAGE_BYTES / sizeof(uint64_t)];
    uint32_t warnings[WARNING_COUNT];
};

/* The values that decide how work is cut up. None of them changes a result. */
struct tuning {
    uint64_t slice_bytes;      /* the most that a slice reads */
    uint64_t device_bytes;     /* what streams from device memory in the time of a slice */
    uint64_t host_bytes;       /* and from host memory */
    uint64_t warps;            /* how many a launch should have, to keep the GPU evenly busy */
    uint64_t float64_slowness; /* how many float32 operations take the time of one in float64 */
    uint64_t processors;
    uint64_t shared_bytes; /* the most that a block can have, if its kernel asks for it */
};

/* One use of a stream: the commands of one bounded step of one job, then an event. */
struct gpu_slice {
    const struct gpu *gpu;
    CUstream stream;
    CUevent done, started, stopped; /* the last two keep time */
    struct mailbox *mailbox;
    uint64_t mailbox_address;
    uint64_t scratch; /* the address of its channel's struct scratch */

    /* The first failure among the commands. Those after it are left out. */
    CUresult result;
    const char *action;
};

struct gpu {
    const struct driver *driver;
    int index; /* the driver's */
    CUdevice device;
    struct device_info info;
    struct tuning tuning; /* before any knob is turned */

    CUcontext context;
    CUmodule modules[MAX_MODULES];
    CUfunction functions[KERNEL_END];
    CUdeviceptr scratch; /* for both compute channels */
    struct mailbox *mailboxes;
    bool mailboxes_pinned;
    bool uses_host_addresses; /* pinned memory has the same address on every GPU as on the host */
    CUstream streams[CHANNEL_END];
    struct gpu_slice slices[CHANNEL_END][CHANNEL_SLICES];
};

#define scratch_address(slice, member) ((slice)->scratch + offsetof(struct scratch, member))
#define mailbox_address(slice, member) ((slice)->mailbox_address + offsetof(struct mailbox, member))

/* Fills in the name, UUID and memory size, without making a context. */
int gpu_identify(struct gpu *gpu, const struct driver *driver, int index, struct error *error);

/* Leaves the GPU's context current. After a failure there is nothing to close. */
int gpu_open(struct gpu *gpu, uint64_t slice_bytes, struct error *error);

void gpu_close(struct gpu *gpu);

#endif
