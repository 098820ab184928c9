/*
 * libgpuoffload: allocate, copy and reduce on the devices that gpuoffloadd owns.
 *
 * Errors. A function that returns int gives 0 or more on success and a negative errno value on
 * failure; gpuoffload_error() then has a sentence naming the cause.
 *
 *   -EINVAL      a bad argument, view or offset     -ECANCELED   an earlier operation failed
 *   -EOPNOTSUPP  the daemon or library is too old   -EOVERFLOW   an integer sum exceeds 64 bits
 *   -ENOMEM      out of memory                      -EDOM        the extremum of nothing
 *   -EDQUOT      over a quota                       -EIO         the device failed
 *   -ENOENT      no such name or client             -ESHUTDOWN   the daemon stopped or dropped us
 *   -EACCES      not permitted, or read-only        -ECONNRESET  the daemon went away
 *   -ENODEV      no such device, or it is unusable  -ENOTCONN    after gpuoffload_disconnect()
 *   -EXDEV       operands on different devices      -ECHILD      the parent process's connection
 *   -ETIMEDOUT   the timeout passed                 -EAGAIN      see GPUOFFLOAD_NO_WAIT
 *   -EMFILE      out of file descriptors            -EPROTO      the peer broke the protocol
 *
 * Ownership. What a function gives through a pointer to a pointer is yours, to release with the
 * matching _free function. These accept NULL, cannot fail, and may be called in any order: while
 * work that uses the object is pending, and after the connection has ended.
 *
 * Structs with a `size` field can grow. Zero them and set it: `= {.size = sizeof options}`.
 * A NULL pointer to options means the defaults. A size that is too small gives -EINVAL; a flag or a
 * non-zero field that this library does not know gives -EOPNOTSUPP. In those that the library
 * owns, `size` tells which fields it has. Structs without one never change.
 *
 * Threads may share a connection and everything made from it. The library starts no thread,
 * prints nothing, never exits and raises no SIGPIPE. After fork(), the child's copy of the socket
 * is closed; the child may free what it inherited and make its own connection. Inherited host
 * buffers stay mapped, and are still shared with the parent.
 *
 * Timeouts are in milliseconds: 0 only checks, and GPUOFFLOAD_FOREVER never expires. Signals do
 * not end a wait.
 */
#ifndef GPUOFFLOAD_H
#define GPUOFFLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* This header's version. gpuoffload_version() gives the library's. */
#define GPUOFFLOAD_VERSION_MAJOR 0
#define GPUOFFLOAD_VERSION_MINOR 2
#define GPUOFFLOAD_VERSION_PATCH 0

#define GPUOFFLOAD_FOREVER (-1)

struct gpuoffload; /* a connection */
struct gpuoffload_buffer;
struct gpuoffload_stream;
struct gpuoffload_event;
struct gpuoffload_operation;
struct gpuoffload_plan;

/* The message for this thread's latest failed call. It lasts until the next one fails. */
const char *gpuoffload_error(void);

/* The library's version, as "MAJOR.MINOR.PATCH". */
const char *gpuoffload_version(void);

/* ---- Connections and devices ---- */

enum gpuoffload_connect_flag {
    /* Waits sleep at once instead of first polling for some microseconds. Requests and replies then
     * all go through the socket, and never through shared memory. */
    GPUOFFLOAD_CONNECT_NO_POLLING = 1 << 0,
};

struct gpuoffload_connect_options {
    size_t size;
    /* The default is $GPUOFFLOAD_SOCKET. If that is not set either, the library uses
     * $XDG_RUNTIME_DIR/gpuoffload/socket if a daemon is listening there, and otherwise
     * /run/gpuoffload/socket. */
    const char *socket;
    const char *command; /* shown by `gpuoffloadctl status`; by default the program's name */
    int timeout_ms;      /* for the daemon's greeting; here 0 means the default, a minute */
    uint32_t flags;
};

/* Blocks. Can also fail with the errors of connect(2): with no daemon, -ENOENT or -ECONNREFUSED. */
int gpuoffload_connect(const struct gpuoffload_connect_options *options, struct gpuoffload **gpu);

/*
 * Ends the connection and releases `gpu`, which no other thread may be using. Pending operations
 * fail with -ENOTCONN and their callbacks never run, so wait first for those that matter. Host
 * buffers stay mapped until they are freed.
 */
void gpuoffload_disconnect(struct gpuoffload *gpu);

/* Devices are numbered from 0: the GPUs, then the CPU. */
#define GPUOFFLOAD_DEFAULT_DEVICE (-1)

struct gpuoffload_device {
    size_t size;
    const char *backend; /* "cuda" or "cpu" */
    const char *name;
    const char *uuid;    /* empty for the CPU */
    const char *problem; /* why it is unusable; NULL if it is usable */
    uint64_t memory_bytes;
};

int gpuoffload_device_count(const struct gpuoffload *gpu);
int gpuoffload_device_default(const struct gpuoffload *gpu);

/* Takes a number or GPUOFFLOAD_DEFAULT_DEVICE. The connection owns the result. NULL if there is no
 * such device. */
const struct gpuoffload_device *gpuoffload_device_get(const struct gpuoffload *gpu, int device);

/* The usable GPU with the fewest clients, then the least work; the CPU only if it is the default
 * device. The caller counts as one of its clients from now on. Blocks. */
int gpuoffload_device_least_loaded(struct gpuoffload *gpu);

/* ---- Buffers ---- */

enum gpuoffload_buffer_flag {
    /* A host buffer may otherwise hold what this connection left in it earlier. */
    GPUOFFLOAD_ZEROED = 1 << 0,
};

/* Device memory, which reads as zeros. `size` may be 0. Blocks. */
int gpuoffload_device_buffer_new(struct gpuoffload *gpu, int device, uint64_t size,
                                 struct gpuoffload_buffer **buffer);

/* Pinned memory that this process and every device can use, aligned to 256 bytes. Blocks. */
int gpuoffload_host_buffer_new(struct gpuoffload *gpu, uint64_t size, uint32_t flags,
                               struct gpuoffload_buffer **buffer);

/* Its memory is reused only after all submitted work that touches it has ended. */
void gpuoffload_buffer_free(struct gpuoffload_buffer *buffer);

/* A host buffer's memory, valid until it is freed, even if the daemon dies. Otherwise NULL. */
void *gpuoffload_buffer_data(const struct gpuoffload_buffer *buffer);

uint64_t gpuoffload_buffer_size(const struct gpuoffload_buffer *buffer);

#define GPUOFFLOAD_HOST (-2)

/* A device's number, or GPUOFFLOAD_HOST. */
int gpuoffload_buffer_device(const struct gpuoffload_buffer *buffer);

/* ---- Views ---- */

enum gpuoffload_dtype {
    GPUOFFLOAD_BOOL = 1, /* one byte; not zero is true */
    GPUOFFLOAD_INT8,
    GPUOFFLOAD_INT16,
    GPUOFFLOAD_INT32,
    GPUOFFLOAD_INT64,
    GPUOFFLOAD_UINT8,
    GPUOFFLOAD_UINT16,
    GPUOFFLOAD_UINT32,
    GPUOFFLOAD_UINT64,
    GPUOFFLOAD_FLOAT16,
    GPUOFFLOAD_BFLOAT16,
    GPUOFFLOAD_FLOAT32,
    GPUOFFLOAD_FLOAT64,
};

/* NumPy's name for the type, and its size in bytes. NULL and 0 for an unknown type. */
const char *gpuoffload_dtype_name(enum gpuoffload_dtype dtype);
size_t gpuoffload_dtype_size(enum gpuoffload_dtype dtype);

#define GPUOFFLOAD_MAX_RANK 4

/*
 * Elements of a buffer, as in NumPy: element (i, j, ...) is at byte
 * offset + i * strides[0] + j * strides[1] + ... The offset and strides are multiples of the
 * element's size; strides may be zero or negative. Rank 0 is one element. A view owns nothing, and
 * the daemon checks it when it is used. Where a view is optional, a NULL buffer leaves it out.
 */
struct gpuoffload_view {
    struct gpuoffload_buffer *buffer;
    uint64_t offset;
    enum gpuoffload_dtype dtype;
    uint32_t rank;
    uint64_t shape[GPUOFFLOAD_MAX_RANK];
    int64_t strides[GPUOFFLOAD_MAX_RANK];
};

/* These cannot fail. Bad arguments give a view of type 0, and a function that is given that view
 * fails at once, with -EINVAL and the reason. */

/* `count` adjacent elements from the start of the buffer. */
struct gpuoffload_view gpuoffload_vector(struct gpuoffload_buffer *buffer,
                                         enum gpuoffload_dtype dtype, uint64_t count);

/* An array in C order from the start of the buffer. */
struct gpuoffload_view gpuoffload_array(struct gpuoffload_buffer *buffer,
                                        enum gpuoffload_dtype dtype, uint32_t rank,
                                        const uint64_t *shape);

/* `size` bytes from `offset`, as uint8. */
struct gpuoffload_view gpuoffload_bytes(struct gpuoffload_buffer *buffer, uint64_t offset,
                                        uint64_t size);

/* Keeps `count` indices of one axis: start, start + step, ... */
struct gpuoffload_view gpuoffload_slice(struct gpuoffload_view view, uint32_t axis, uint64_t start,
                                        uint64_t count, int64_t step);

/* Keeps one index of an axis and drops that axis: a row, a column or a face. */
struct gpuoffload_view gpuoffload_index(struct gpuoffload_view view, uint32_t axis, uint64_t index);

/* ---- Streams ---- */

/*
 * A stream is a queue on one device. Its operations run in order, and each completes exactly
 * once. After one fails, the later ones fail with -ECANCELED until gpuoffload_stream_acknowledge().
 * So does a wait on an event that was recorded meanwhile, until that is recorded again. Device
 * buffers must be on the stream's device; host buffers work with any. Creating one blocks.
 */
int gpuoffload_stream_new(struct gpuoffload *gpu, int device, struct gpuoffload_stream **stream);

/* Acknowledges its failure, if any. Its pending operations still run; if one then fails, the next
 * gpuoffload_wait() says so. */
void gpuoffload_stream_free(struct gpuoffload_stream *stream);

/* A stream on the default device. The connection owns it: freeing it does nothing, and it is gone
 * after gpuoffload_disconnect(). Never blocks. */
struct gpuoffload_stream *gpuoffload_default_stream(struct gpuoffload *gpu);

int gpuoffload_stream_device(const struct gpuoffload_stream *stream);

/* Waits for all that was submitted to it before this call. Returns its unacknowledged failure,
 * if it has one: that of the earliest operation that was not merely cancelled. */
int gpuoffload_stream_wait(struct gpuoffload_stream *stream, int timeout_ms);

/* Lets operations submitted from now on run again. Does nothing if no failure has arrived. */
int gpuoffload_stream_acknowledge(struct gpuoffload_stream *stream);

/* Waits for all operations submitted before this call, on any stream. Returns the unacknowledged
 * failure of one of those streams, if any has one. */
int gpuoffload_wait(struct gpuoffload *gpu, int timeout_ms);

/* ---- Submitting and completing ---- */

/* `operation` is valid until the callback returns, or until freed if it was also asked for. */
typedef void gpuoffload_callback(struct gpuoffload_operation *operation, void *user_data);

enum gpuoffload_submit_flag {
    /* Wait for the operation and return its status. Its own failure needs no acknowledging. */
    GPUOFFLOAD_BLOCK = 1 << 28,
    /* When too many operations are pending or the socket is full, fail with -EAGAIN rather than
     * wait for room. Try again after gpuoffload_dispatch(). */
    GPUOFFLOAD_NO_WAIT = 1 << 29,
    /* Measure the times that gpuoffload_operation_timing() reports. */
    GPUOFFLOAD_TIMED = 1 << 30,
};

/*
 * Every function that takes this returns once the operation is sent; the daemon's verdict, even
 * on a view that does not fit its buffer, is the operation's status. If the function fails, nothing
 * was submitted, no callback will run and `*operation` is NULL. The exception is GPUOFFLOAD_BLOCK,
 * where the failure can be the operation's own: then the callback runs and the handle is given.
 *
 * Pending operations are bounded, because submitting waits for room. One with a callback is kept
 * until it is dispatched, and one with a handle until that is freed.
 */
struct gpuoffload_submit {
    size_t size;
    gpuoffload_callback *callback; /* run once, by gpuoffload_dispatch() */
    void *user_data;
    struct gpuoffload_operation **operation; /* receives a handle, yours to free */
    uint32_t flags;                          /* enum gpuoffload_submit_flag */
    uint32_t reserved;                       /* 0 */
};

/* Returns the operation's status, or -ETIMEDOUT while it is pending. */
int gpuoffload_operation_wait(struct gpuoffload_operation *operation, int timeout_ms);

/* The time from the daemon's receiving a finished GPUOFFLOAD_TIMED operation until it was handed
 * to the device, and its time on the device. Either pointer may be NULL. Does not wait: it fails
 * as gpuoffload_operation_wait() would with a timeout of 0. */
int gpuoffload_operation_timing(struct gpuoffload_operation *operation, uint64_t *queued_ns,
                                uint64_t *device_ns);

/* Does not cancel it. */
void gpuoffload_operation_free(struct gpuoffload_operation *operation);

/* A descriptor for poll(), epoll or an event loop, readable when gpuoffload_dispatch() has
 * something to do. The connection owns it. */
int gpuoffload_fd(struct gpuoffload *gpu);

/*
 * Takes in completions, runs their callbacks in order on this thread, and returns how many ran.
 * Never blocks. Callbacks run with no lock held, and may submit, wait, free and disconnect; those
 * that become due meanwhile are left for the next call. If the daemon is lost, pending callbacks
 * run with that failure, and then this returns it; the descriptor is never readable again.
 */
int gpuoffload_dispatch(struct gpuoffload *gpu);

/* Between these, operations are gathered and sent together. Waiting sends them early. They nest,
 * and apply to the whole connection. Ending one waits for room in the socket, unless it holds a
 * GPUOFFLOAD_NO_WAIT operation: then gpuoffload_dispatch() sends the rest. */
void gpuoffload_batch_begin(struct gpuoffload *gpu);
int gpuoffload_batch_end(struct gpuoffload *gpu);

/* ---- Copies ---- */

/*
 * The views have one type and one shape, except that a contiguous source may fill just the front
 * of a contiguous destination, if one of them is a vector or only their first axes differ. A larger
 * source is refused. A copy onto itself does nothing; any other overlap is refused. Views with the
 * same strides are compared as boxes, so faces of one field do not overlap; others are compared by
 * byte range.
 */
int gpuoffload_copy(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                    struct gpuoffload_view source, const struct gpuoffload_submit *submit);

/* `value` points to one element of the destination's type. */
int gpuoffload_fill(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                    const void *value, const struct gpuoffload_submit *submit);

/* Copy ordinary memory to and from a buffer through pinned staging, in stream order. They block,
 * and their own failures need no acknowledging. */
int gpuoffload_upload(struct gpuoffload_stream *stream, struct gpuoffload_buffer *buffer,
                      uint64_t offset, const void *data, size_t size);
int gpuoffload_download(struct gpuoffload_stream *stream, struct gpuoffload_buffer *buffer,
                        uint64_t offset, void *data, size_t size);

/* ---- Reductions (docs/numerics.md defines each result) ---- */

/* OR these together to get several from one pass over memory. */
enum gpuoffload_op {
    GPUOFFLOAD_SUM = 1 << 0,
    GPUOFFLOAD_MIN = 1 << 1,
    GPUOFFLOAD_MAX = 1 << 2,
    GPUOFFLOAD_ARGMIN = 1 << 3,
    GPUOFFLOAD_ARGMAX = 1 << 4,
    GPUOFFLOAD_MEAN = 1 << 5,
    GPUOFFLOAD_VAR = 1 << 6,
    GPUOFFLOAD_STD = 1 << 7,
    GPUOFFLOAD_COUNT_NONZERO = 1 << 8,
    GPUOFFLOAD_COUNT_NAN = 1 << 9,
    GPUOFFLOAD_ANY = 1 << 10,
    GPUOFFLOAD_ALL = 1 << 11,
    GPUOFFLOAD_NORM1 = 1 << 12,
    GPUOFFLOAD_NORM2 = 1 << 13,
    GPUOFFLOAD_NORMINF = 1 << 14,
    GPUOFFLOAD_DOT = 1 << 15,
};

/* "sum", "count_nan" and so on; NULL unless `op` is exactly one known operation. */
const char *gpuoffload_op_name(enum gpuoffload_op op);

/* The type of its results: float64, int64, uint64 or bool. 0 if either argument is unknown. */
enum gpuoffload_dtype gpuoffload_op_dtype(enum gpuoffload_op op, enum gpuoffload_dtype source);

/* For the options' `flags`. These, the operations and the submit flags share no bit, so one in the
 * wrong place gives -EINVAL. */
enum gpuoffload_reduce_flag {
    GPUOFFLOAD_SKIP_NAN = 1 << 21,
    /* One result for each line along `axis`, rather than one for the whole array. */
    GPUOFFLOAD_ALONG_AXIS = 1 << 22,
    /* Reductions only. The sum of floats is correctly rounded, and the mean is taken from it. */
    GPUOFFLOAD_EXACT = 1 << 23,
    /* Whole-array reductions only. Give a partial result instead of finished ones. */
    GPUOFFLOAD_PARTIAL = 1 << 24,
    /* Histograms only. Add to what the destination holds; no add from another stream is lost. */
    GPUOFFLOAD_ACCUMULATE = 1 << 25,
};

/* A place for one operation's results. Its type is gpuoffload_op_dtype(), and its shape is the
 * source's without the axis, or the number of segments, or any shape of one element. */
struct gpuoffload_output {
    enum gpuoffload_op op;
    struct gpuoffload_view view;
};

struct gpuoffload_reduce_options {
    size_t size;
    uint32_t flags; /* enum gpuoffload_reduce_flag */
    int32_t axis;   /* with GPUOFFLOAD_ALONG_AXIS; negative counts from the end */
    uint64_t ddof;  /* var and std divide by count - ddof; below 2^32 */
    /* `second` (for dot; any type) and `mask` (bool, int8 or uint8; not zero selects) broadcast
     * to the source's shape as in NumPy. */
    struct gpuoffload_view second;
    struct gpuoffload_view mask;
    /* n + 1 non-decreasing integers that cut a source of rank 1 into n segments. */
    struct gpuoffload_view segments;
    /* Along an axis or over segments, each operation needs one. Otherwise they are optional. */
    const struct gpuoffload_output *outputs;
    size_t output_count;
};

int gpuoffload_reduce(struct gpuoffload_stream *stream, struct gpuoffload_view source, uint32_t ops,
                      const struct gpuoffload_reduce_options *options,
                      const struct gpuoffload_submit *submit);

struct gpuoffload_number {
    enum gpuoffload_dtype dtype; /* as gpuoffload_op_dtype() */
    double real;                 /* always set; a large integer is rounded */
    int64_t integer;             /* set for int64 and bool */
    uint64_t unsigned_integer;   /* set for uint64 */
};

/* The results of a whole-array reduction. Those not asked for are zero. */
struct gpuoffload_result {
    size_t size;
    uint32_t ops;
    bool any, all;
    uint64_t count; /* the elements that the mask and GPUOFFLOAD_SKIP_NAN left */
    struct gpuoffload_number sum, min, max;
    int64_t argmin, argmax; /* in C order */
    double mean, var, std;
    int64_t count_nonzero, count_nan;
    double norm1, norm2, norminf, dot;
};

/* Any one of them, by operation. Its `dtype` is 0 if that was not asked for. */
struct gpuoffload_number gpuoffload_result_get(const struct gpuoffload_result *result,
                                               enum gpuoffload_op op);

/* Waits for a whole-array reduction, then gives its results or returns its failure. */
int gpuoffload_operation_result(struct gpuoffload_operation *operation,
                                struct gpuoffload_result *result);

/* gpuoffload_reduce() with GPUOFFLOAD_BLOCK, and not for GPUOFFLOAD_PARTIAL. `result` may be NULL
 * when there are outputs; along an axis or over segments it is zeroed. */
int gpuoffload_reduce_wait(struct gpuoffload_stream *stream, struct gpuoffload_view source,
                           uint32_t ops, const struct gpuoffload_reduce_options *options,
                           struct gpuoffload_result *result);

/* ---- Histograms ---- */

/* A histogram is its bins, then these three. */
enum gpuoffload_histogram_extra {
    GPUOFFLOAD_HISTOGRAM_UNDERFLOW,
    GPUOFFLOAD_HISTOGRAM_OVERFLOW,
    GPUOFFLOAD_HISTOGRAM_NAN,
    GPUOFFLOAD_HISTOGRAM_EXTRAS
};

struct gpuoffload_histogram_options {
    size_t size;
    uint32_t flags;                 /* enum gpuoffload_reduce_flag */
    int32_t axis;                   /* as for a reduction */
    double low, high;               /* the range of equal bins, unless there are `edges` */
    struct gpuoffload_view edges;   /* bins + 1 adjacent, non-decreasing float64 values */
    struct gpuoffload_view weights; /* any type; broadcast to the source's shape */
    struct gpuoffload_view mask;
    struct gpuoffload_view segments;
};

/*
 * The last axis of `destination` has bins + GPUOFFLOAD_HISTOGRAM_EXTRAS elements: int64 counts
 * or, with weights, exactly summed float64. Along an axis or over segments, the axes before it
 * are as for a reduction's output. At most 2^20 bins, or 2^16 with weights.
 */
int gpuoffload_histogram(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                         struct gpuoffload_view source,
                         const struct gpuoffload_histogram_options *options,
                         const struct gpuoffload_submit *submit);

/* ---- Partial results ---- */

/* The state of a reduction, as versioned bytes that can be stored or sent to any machine. */
struct gpuoffload_partial {
    unsigned char bytes[512];
};

/*
 * Cut an array into pieces of one length, this times a power of two (the last may be shorter).
 * Merge piece 0 with 1, 2 with 3, and so on, then the results likewise: that gives the bits of
 * one call. Exact sums, integer sums, counts and extrema do for any cuts, merged in order.
 */
#define GPUOFFLOAD_TILE_LENGTH 1024

/* Waits for a GPUOFFLOAD_PARTIAL reduction, then gives its state or returns its failure. */
int gpuoffload_operation_partial(struct gpuoffload_operation *operation,
                                 struct gpuoffload_partial *partial);

/* These two need no daemon, and do not depend on the caller's floating-point mode. */

/* Merges into `partial` the elements that follow it, reduced with the same type, operations and
 * options. Positions run on from one to the next. Start from the first piece, not from zeros. */
int gpuoffload_partial_merge(struct gpuoffload_partial *partial,
                             const struct gpuoffload_partial *next);
int gpuoffload_partial_finish(const struct gpuoffload_partial *partial,
                              struct gpuoffload_result *result);

/* ---- Events ---- */

/* Blocks. An event works with every stream of its connection, on any device. */
int gpuoffload_event_new(struct gpuoffload *gpu, struct gpuoffload_event **event);
void gpuoffload_event_free(struct gpuoffload_event *event);

/* Marks this point in the stream. */
int gpuoffload_event_record(struct gpuoffload_stream *stream, struct gpuoffload_event *event,
                            const struct gpuoffload_submit *submit);

/* Holds the stream until the event's latest record, as of this call, is reached; so no set of
 * waits can deadlock. If it was never recorded, the operation fails with -EINVAL. */
int gpuoffload_event_await(struct gpuoffload_stream *stream, struct gpuoffload_event *event,
                           const struct gpuoffload_submit *submit);

/* Waits for the latest records of both, and gives the time from `start` to `end`. That is by the
 * daemon's clock, so it works across devices and includes time spent queued. */
int gpuoffload_event_elapsed(struct gpuoffload_event *start, struct gpuoffload_event *end,
                             int timeout_ms, int64_t *elapsed_ns);

/* ---- Plans ---- */

/* An empty plan, ready to record. One thread at a time records. */
int gpuoffload_plan_new(struct gpuoffload *gpu, struct gpuoffload_plan **plan);

/*
 * A stream that records instead of running. Each copy, fill, reduction, histogram and event wait
 * given to it, with a NULL `submit`, becomes a step, numbered from 0 across the plan's streams.
 * Reductions need outputs, so cannot be partial, and a wait needs a record earlier in the same
 * plan. The plan owns the stream. At most 64 streams and 4,096 steps, in 1 MiB of requests. A call
 * that fails adds nothing.
 */
int gpuoffload_plan_stream(struct gpuoffload_plan *plan, int device,
                           struct gpuoffload_stream **stream);

/* Has the daemon check the steps; an error names the one at fault. Blocks. The plan keeps its
 * buffers alive from when a step names them until it is freed. */
int gpuoffload_plan_finish(struct gpuoffload_plan *plan);

/* Replays a finished plan as one operation of `stream`. A failure names its step, and steps that
 * have not started by then do not run. */
int gpuoffload_plan_run(struct gpuoffload_stream *stream, struct gpuoffload_plan *plan,
                        const struct gpuoffload_submit *submit);

void gpuoffload_plan_free(struct gpuoffload_plan *plan);

/* ---- Named buffers ---- */

/*
 * A name is 1 to 255 bytes of UTF-8 with no '/' or control character, and belongs to a user.
 * "USER/NAME" is another user's. Names live in the daemon's memory until they are removed.
 */

#define GPUOFFLOAD_MAX_NAMED_RANK 64

enum gpuoffload_access {
    GPUOFFLOAD_ACCESS_OWNER,
    GPUOFFLOAD_ACCESS_GROUP,
    GPUOFFLOAD_ACCESS_EVERYONE,
};

/* A contiguous array from the start of a buffer. */
struct gpuoffload_layout {
    size_t size;
    enum gpuoffload_dtype dtype;
    uint32_t rank;
    bool fortran_order;
    const uint64_t *shape;
};

struct gpuoffload_publish_options {
    size_t size;
    enum gpuoffload_access access; /* who may open it */
    uint32_t group;                /* a gid, with GPUOFFLOAD_ACCESS_GROUP */
};

/*
 * Gives a device buffer a name, atomically replacing any earlier holder. Blocks until the writes
 * already submitted to the buffer have ended. If one failed, this gives -ECANCELED until that is
 * acknowledged, or once if its stream was freed first. Once published, the buffer is read-only for
 * good. It has one name at most, which outlives this process and is charged to the name's user.
 */
int gpuoffload_publish(struct gpuoffload_buffer *buffer, const char *name,
                       const struct gpuoffload_layout *layout,
                       const struct gpuoffload_publish_options *options);

/*
 * Opens the current version, read-only, waiting up to `timeout_ms` for the name to appear; then
 * -ENOENT. It stays the same if the name is replaced or removed, but is then charged to you.
 */
int gpuoffload_open(struct gpuoffload *gpu, const char *name, int timeout_ms,
                    struct gpuoffload_buffer **buffer);

/* How an opened or published buffer was described, owned by the buffer. Otherwise NULL. */
const struct gpuoffload_layout *gpuoffload_buffer_layout(const struct gpuoffload_buffer *buffer);

/* All of a buffer: as published (flat, in memory order, above rank 4), or else as bytes. */
struct gpuoffload_view gpuoffload_buffer_view(struct gpuoffload_buffer *buffer);

/* 1 if its name still leads to this buffer, 0 if not. One round trip. */
int gpuoffload_buffer_is_current(struct gpuoffload_buffer *buffer);

/* Removes a name: your own or, for an administrator, anyone's. Blocks. */
int gpuoffload_unpublish(struct gpuoffload *gpu, const char *name);

/* ---- Administration ---- */

/* The object that `gpuoffloadctl status --json` prints, as a string to release with free(). */
int gpuoffload_status(struct gpuoffload *gpu, int timeout_ms, char **json);

/* Drops the client with this `id` in the status, as `gpuoffloadctl disconnect` does. For root and
 * the daemon's own user. Blocks. */
int gpuoffload_evict(struct gpuoffload *gpu, uint64_t client);

/* How long to search. */
enum gpuoffload_tune_level {
    GPUOFFLOAD_TUNE_NONE = 1, /* back to the defaults */
    GPUOFFLOAD_TUNE_RAPID,
    GPUOFFLOAD_TUNE_NORMAL,
    GPUOFFLOAD_TUNE_EXHAUSTIVE,
};

struct gpuoffload_tune_options {
    size_t size;
    enum gpuoffload_tune_level level; /* 0 for normal */
    /* Called on the caller's thread a few times a second, and with 100 on success. */
    void (*progress)(int percent, void *user_data);
    void *user_data;
};

/*
 * Times candidates for a device's run-time values, saves the fastest and puts them in force. No
 * result changes by a bit. For root and the daemon's own user, whose quotas pay for the memory.
 * Blocks. `json` gets the values and their gains, as `gpuoffloadctl tune --json` prints them, in a
 * string to release with free(). Fails with -EBUSY during another search, and with -ENOSPC or
 * -EACCES if the tuning file cannot be written; then nothing has changed.
 */
int gpuoffload_tune(struct gpuoffload *gpu, int device,
                    const struct gpuoffload_tune_options *options, char **json);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
