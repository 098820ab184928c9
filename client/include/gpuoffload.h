/*
 * libgpuoffload: allocate, copy and reduce on the devices that gpuoffloadd owns.
 *
 * Errors. A function that returns int gives 0 or more on success and a negative errno value on
 * failure; gpuoffload_error() then has a sentence naming the cause.
 *
 *   -EINVAL      a bad argument, view or offset     -ECANCELED   cancelled, or after a failure
 *   -EOPNOTSUPP  the daemon or library is too old   -EOVERFLOW   an integer sum exceeds 64 bits
 *   -ENOMEM      out of memory                      -EDOM        an extremum of no elements
 *   -EDQUOT      over a quota                       -EIO         the device failed
 *   -ENOENT      no such name or client             -ESHUTDOWN   the daemon stopped or dropped us
 *   -EACCES      not permitted, or read-only        -ECONNRESET  the daemon went away
 *   -ENODEV      no such device, or it is unusable  -ENOTCONN    after gpuoffload_disconnect()
 *   -EXDEV       operands on different devices      -ECHILD      the parent process's connection
 *   -ETIMEDOUT   the timeout passed                 -EAGAIN      see GPUOFFLOAD_NO_WAIT
 *   -EMFILE      out of file descriptors            -EPROTO      the peer broke the protocol
 *   -E2BIG       an expression is past a limit      -ERANGE      an index is out of range
 *   -ENOBUFS     more is selected than fits         -EISDIR      the name has keys
 *   -ESTALE      the name is at another version     -EBADMSG     a kept name is damaged
 *   -ENOSPC      the daemon's disk is full          -EREMOTEIO   the daemon's disk failed
 *   -EINTR       see `is_interrupted` in struct gpuoffload_connect_options
 *
 * Ownership. What a function gives through a pointer to a pointer is yours, to release with the
 * matching _free function. These accept NULL, cannot fail, and may be called in any order: while
 * work that uses the object is pending, and after the connection has ended.
 *
 * Structs with a `size` field can gain fields in later releases. Zero such a struct and set its
 * size, as in `= {.size = sizeof options}`. A NULL pointer to options means the defaults. A size
 * that is too small gives -EINVAL. A flag or a non-zero field that this library does not know gives
 * -EOPNOTSUPP. In a struct that the library owns, `size` tells you which fields it has. Structs
 * without a `size` never change.
 *
 * Threads may share a connection and everything made from it. Never cancel one while it is in a
 * call; `is_interrupted` can end its wait. The library starts no thread, prints nothing, never
 * exits and raises no SIGPIPE. After fork(), the child's copy of the socket is closed; the child
 * may free what it inherited and make its own connection. Inherited host buffers stay mapped, and
 * are still shared with the parent. If the parent frees one, its memory is not reused until the
 * child has exited, called exec, or released all of that connection.
 *
 * Timeouts are in milliseconds: 0 only checks, and GPUOFFLOAD_FOREVER never expires. They hold even
 * if the daemon is stopped. A signal ends a wait only if your `is_interrupted` function says so.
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
#define GPUOFFLOAD_VERSION_MINOR 3
#define GPUOFFLOAD_VERSION_PATCH 0

#define GPUOFFLOAD_FOREVER (-1)

struct gpuoffload; /* a connection */
struct gpuoffload_buffer;
struct gpuoffload_stream;
struct gpuoffload_event;
struct gpuoffload_expression;
struct gpuoffload_operation;
struct gpuoffload_plan;
struct gpuoffload_snapshot;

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
    /*
     * Makes every call that blocks interruptible. It runs on the waiting thread, with no lock held,
     * when a signal ends a sleep and otherwise every 50 ms. It may call the library, but not
     * disconnect. Once it returns true, it should go on doing so until the call has returned.
     *
     * The call then returns -EINTR at once. If it was only waiting for operations, they go on. If
     * it had made a request of its own, that is cancelled as by gpuoffload_operation_cancel(), with
     * nothing to free or acknowledge. A call that submits without GPUOFFLOAD_BLOCK gives -EINTR
     * only if it submitted nothing.
     */
    bool (*is_interrupted)(void *user_data);
    void *user_data;
};

/*
 * Connects to the daemon, and blocks until it has answered. It can also fail with the errors of
 * connect(2). If no daemon is listening, the error is -ENOENT or -ECONNREFUSED.
 *
 * If any of the descriptors 0 to 2 is closed, /dev/null takes its place, opened so that its use
 * still fails. Do not close them afterwards; replace them with dup2().
 */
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

/*
 * Describes a device, given its number or GPUOFFLOAD_DEFAULT_DEVICE. The connection owns the
 * result. Returns NULL if there is no such device.
 */
const struct gpuoffload_device *gpuoffload_device_get(const struct gpuoffload *gpu, int device);

/*
 * Returns the usable GPU that has the fewest clients, and among those the least work. It returns
 * the CPU only if that is the default device. From now on the caller counts as one of that device's
 * clients. Blocks.
 */
int gpuoffload_device_least_loaded(struct gpuoffload *gpu);

/* ---- Buffers ---- */

enum gpuoffload_buffer_flag {
    /* Without this, a host buffer may hold what this connection left in that memory earlier. */
    GPUOFFLOAD_ZEROED = 1 << 0,
};

/* Allocates device memory, which reads as zeros. `size` may be 0. Blocks. */
int gpuoffload_device_buffer_new(struct gpuoffload *gpu, int device, uint64_t size,
                                 struct gpuoffload_buffer **buffer);

/*
 * Allocates pinned memory that this process and every device can use. It is aligned to 256 bytes.
 * Blocks.
 */
int gpuoffload_host_buffer_new(struct gpuoffload *gpu, uint64_t size, uint32_t flags,
                               struct gpuoffload_buffer **buffer);

/* The buffer's memory is reused only after all submitted work that touches it has ended. */
void gpuoffload_buffer_free(struct gpuoffload_buffer *buffer);

/*
 * Returns a host buffer's memory, or NULL for a device buffer. The memory stays valid until the
 * buffer is freed, even if the daemon dies.
 */
void *gpuoffload_buffer_data(const struct gpuoffload_buffer *buffer);

uint64_t gpuoffload_buffer_size(const struct gpuoffload_buffer *buffer);

#define GPUOFFLOAD_HOST (-2)

/* Returns the number of the device that holds the buffer, or GPUOFFLOAD_HOST. */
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

/*
 * These return NumPy's name for the type, and its size in bytes. For an unknown type they return
 * NULL and 0.
 */
const char *gpuoffload_dtype_name(enum gpuoffload_dtype dtype);
size_t gpuoffload_dtype_size(enum gpuoffload_dtype dtype);

#define GPUOFFLOAD_MAX_RANK 4

/*
 * Elements of a buffer, as in NumPy: element (i, j, ...) is at byte
 * offset + i * strides[0] + j * strides[1] + ... The offset and strides are multiples of the
 * element's size; strides may be zero or negative. Rank 0 is one element. A view owns nothing, and
 * the daemon checks it when it is used. Where a view is optional, a NULL buffer leaves it out. In a
 * destination, each axis must step over all that the axes with smaller strides cover.
 */
struct gpuoffload_view {
    struct gpuoffload_buffer *buffer;
    uint64_t offset;
    enum gpuoffload_dtype dtype;
    uint32_t rank;
    uint64_t shape[GPUOFFLOAD_MAX_RANK];
    int64_t strides[GPUOFFLOAD_MAX_RANK];
};

/*
 * The next five functions build views, and cannot fail. Bad arguments give a view of type 0. A
 * function that is given such a view fails at once, with -EINVAL and the reason.
 */

/* Views `count` adjacent elements from the start of the buffer. */
struct gpuoffload_view gpuoffload_vector(struct gpuoffload_buffer *buffer,
                                         enum gpuoffload_dtype dtype, uint64_t count);

/* Views an array in C order from the start of the buffer. */
struct gpuoffload_view gpuoffload_array(struct gpuoffload_buffer *buffer,
                                        enum gpuoffload_dtype dtype, uint32_t rank,
                                        const uint64_t *shape);

/* Views `size` bytes from `offset`, as uint8. */
struct gpuoffload_view gpuoffload_bytes(struct gpuoffload_buffer *buffer, uint64_t offset,
                                        uint64_t size);

/* Keeps `count` indices of one axis: start, start + step, ... */
struct gpuoffload_view gpuoffload_slice(struct gpuoffload_view view, uint32_t axis, uint64_t start,
                                        uint64_t count, int64_t step);

/* Keeps one index of an axis and drops that axis: a row, a column or a face. */
struct gpuoffload_view gpuoffload_index(struct gpuoffload_view view, uint32_t axis, uint64_t index);

/* ---- Expressions (docs/expressions.md defines the language) ---- */

#define GPUOFFLOAD_MAX_EXPRESSION_LENGTH 4096 /* bytes of text */
#define GPUOFFLOAD_MAX_EXPRESSION_DEPTH 64    /* parentheses, calls, signs and powers, nested */
#define GPUOFFLOAD_MAX_VARIABLES 256

/* What a name in an expression stands for: a view of memory, of another expression or of a scalar.
 */
struct gpuoffload_variable {
    const char *name;
    struct gpuoffload_view view;
};

/*
 * These give the view of a scalar. In an expression it acts as a number written in the text does:
 * it takes the type of the operand beside it. Anywhere else it is an int64 or a float64.
 */
struct gpuoffload_view gpuoffload_integer(int64_t value);
struct gpuoffload_view gpuoffload_real(double value);

/*
 * Makes an expression from text such as "price * (1 - discount)", with NumPy 2's types, values and
 * broadcasting. It neither blocks nor reads any element: an operation that uses the expression
 * reads what the arrays hold when it runs. The expression keeps their buffers alive. Variables that
 * the text does not name are ignored.
 *
 * The message for a mistake at one place in the text starts with "column N: ", counting from 1. The
 * error is -EDOM if an operation is not defined for its operands' types, -EOVERFLOW if a number
 * does not fit the type that it must take, -E2BIG past a limit, and otherwise -EINVAL.
 */
int gpuoffload_expression_new(const char *text, const struct gpuoffload_variable *variables,
                              size_t count, struct gpuoffload_expression **expression);

/*
 * Returns a view with the expression's type and shape, which is valid until the expression is
 * freed. It can be sliced and indexed. It can be the source, second operand, mask or weights of a
 * reduction or a histogram, the source of a copy, an operand of a selection, or a variable. The
 * expressions of one operation count as one towards the limits, and past those the call fails with
 * -E2BIG.
 */
struct gpuoffload_view gpuoffload_expression_view(const struct gpuoffload_expression *expression);

/* Operations, plans and other expressions that were made from the expression do not need it. */
void gpuoffload_expression_free(struct gpuoffload_expression *expression);

/* An operation with an expression succeeds in spite of these. */
enum gpuoffload_warning {
    GPUOFFLOAD_WARNING_DIVISION_BY_ZERO = 1 << 0,  /* of integers; it gave 0 */
    GPUOFFLOAD_WARNING_CAST_OUT_OF_RANGE = 1 << 1, /* from a float to an integer */
};

/* Returns a finished operation's warnings, or fails as gpuoffload_operation_wait() would with a
 * timeout of 0. */
int gpuoffload_operation_warnings(struct gpuoffload_operation *operation);

/* Returns the warnings of the stream's operations that have been seen to finish since the last such
 * call. It does not wait. */
int gpuoffload_stream_take_warnings(struct gpuoffload_stream *stream);

/* ---- Streams ---- */

/*
 * Creates a stream, which is a queue of operations on one device. Blocks. The operations run in
 * order, and each completes exactly once. Their device buffers must be on the stream's device, but
 * host buffers work with any stream.
 *
 * After an operation fails, the later ones fail with -ECANCELED until you call
 * gpuoffload_stream_acknowledge(). An event that is recorded on the stream in that time passes the
 * failure on: waiting for it fails in the same way, until it is recorded again.
 */
int gpuoffload_stream_new(struct gpuoffload *gpu, int device, struct gpuoffload_stream **stream);

/*
 * Frees the stream. Its pending operations still run. If it has a failure that no call has returned
 * yet, or gets one later, gpuoffload_wait() returns that.
 */
void gpuoffload_stream_free(struct gpuoffload_stream *stream);

/*
 * Returns a stream on the default device, without blocking. The connection owns it, so freeing it
 * does nothing, and it is gone after gpuoffload_disconnect().
 */
struct gpuoffload_stream *gpuoffload_default_stream(struct gpuoffload *gpu);

int gpuoffload_stream_device(const struct gpuoffload_stream *stream);

/*
 * Waits for everything that was submitted to the stream before this call. If the stream has an
 * unacknowledged failure, returns that. It is the failure of the earliest operation that was not
 * merely cancelled.
 */
int gpuoffload_stream_wait(struct gpuoffload_stream *stream, int timeout_ms);

/* Lets operations submitted from now on run again. Does nothing if no failure has arrived. */
int gpuoffload_stream_acknowledge(struct gpuoffload_stream *stream);

/* Acknowledges each stream whose failure a call has returned, as gpuoffload_wait() may have. */
int gpuoffload_acknowledge(struct gpuoffload *gpu);

/*
 * Waits for all operations submitted before this call, on any stream, even a freed one. Returns the
 * unacknowledged failure of one of those streams, if any has one. The failure of a freed stream is
 * returned once, and up to 8 of those are kept.
 */
int gpuoffload_wait(struct gpuoffload *gpu, int timeout_ms);

/* ---- Submitting and completing ---- */

/*
 * `operation` is valid until the callback returns. If you also asked for its handle when you
 * submitted it, it is valid until you free that handle.
 */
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
 * Says how to submit an operation. Every function that takes this struct returns once the operation
 * is sent. What the daemon then makes of it becomes the operation's status, even for a mistake such
 * as a view that does not fit its buffer.
 *
 * If the function itself fails, nothing was submitted, no callback will run and `*operation` is
 * NULL. The exception is GPUOFFLOAD_BLOCK, where the failure can be the operation's own. In that
 * case the callback runs and you get the handle.
 *
 * Pending operations cannot pile up, because submitting waits for room. A finished operation is
 * kept until its callback has been dispatched and its handle has been freed, if it has either.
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

/* Returns 1 if waiting for it would return at once, and 0 if not. It returns no failure of the
 * operation, so gpuoffload_wait() still will. */
int gpuoffload_operation_is_done(struct gpuoffload_operation *operation);

/*
 * Gives two times for a finished GPUOFFLOAD_TIMED operation: from when the daemon received it until
 * it was handed to the device, and how long it then spent on the device. Either pointer may be
 * NULL. It does not wait, and fails as gpuoffload_operation_wait() would with a timeout of 0.
 */
int gpuoffload_operation_timing(struct gpuoffload_operation *operation, uint64_t *queued_ns,
                                uint64_t *device_ns);

/* Frees the handle. This does not cancel the operation. */
void gpuoffload_operation_free(struct gpuoffload_operation *operation);

/*
 * Returns a descriptor for poll(), epoll or an event loop. It is readable when
 * gpuoffload_dispatch() has something to do. The connection owns it.
 */
int gpuoffload_fd(struct gpuoffload *gpu);

/*
 * Reads the replies that have arrived, runs their callbacks in order on this thread, and returns
 * how many ran. It never blocks. Callbacks run with no lock held, and may submit, wait, free and
 * disconnect. Callbacks that become due meanwhile are left for the next call.
 *
 * If the daemon is lost, the pending callbacks run with that failure, and then this function
 * returns it. After that the descriptor is never readable again.
 */
int gpuoffload_dispatch(struct gpuoffload *gpu);

/*
 * Operations submitted between these two calls are gathered and sent together, or earlier if a
 * thread waits. Batches nest, and apply to the whole connection. Ending a batch waits for room in
 * the socket, unless the batch holds a GPUOFFLOAD_NO_WAIT operation. In that case
 * gpuoffload_dispatch() sends the rest.
 */
void gpuoffload_batch_begin(struct gpuoffload *gpu);
int gpuoffload_batch_end(struct gpuoffload *gpu);

/* ---- Cancelling ---- */

/*
 * Cancels an operation, or does nothing if it has finished. It still completes exactly once, in its
 * turn: with -ECANCELED, or as it would have done if it was too late to stop it.
 *
 * - If it has not started, it writes nothing.
 * - If it has started and reads its own destination, as an accumulation does, it runs to its end.
 * - Any other stops within a few milliseconds. Its destination is then half written, and cannot be
 *   published until that part has been written again.
 *
 * The steps of a plan's replay stop in the same way, but if the replay had started, the
 * destinations of them all count as half written. Cancellation is a failure like any other, so the
 * stream's later operations fail too, until you acknowledge it.
 *
 * None of the functions in this section blocks. If the socket is full, the request goes out at your
 * next wait or dispatch.
 */
int gpuoffload_operation_cancel(struct gpuoffload_operation *operation);

/*
 * Cancels a pending operation and all that are now behind it on its stream, which may depend on it.
 * Only their handles and callbacks tell how they ended: there is nothing to acknowledge, and
 * operations that you submit afterwards run.
 */
int gpuoffload_operation_abandon(struct gpuoffload_operation *operation);

/* Abandons all the stream's operations in that way, and acknowledges its failure if it has one. */
int gpuoffload_stream_cancel(struct gpuoffload_stream *stream);

/* Does the same for every stream, even the freed ones. */
int gpuoffload_cancel(struct gpuoffload *gpu);

/*
 * Counts these bytes as half written from now on. Call it before you write them with several
 * operations, in order from one end, so that the buffer cannot be published if you stop halfway.
 */
int gpuoffload_buffer_mark_unwritten(struct gpuoffload_buffer *buffer, uint64_t offset,
                                     uint64_t size);

/*
 * Returns -ECANCELED if any of these bytes is half written, or if a write to the buffer has failed
 * and that is not yet acknowledged, and otherwise 0. Call it before you publish a copy of them. It
 * blocks for the daemon's answer, but not for pending writes.
 */
int gpuoffload_buffer_check_written(struct gpuoffload_buffer *buffer, uint64_t offset,
                                    uint64_t size);

/* ---- Copies ---- */

/*
 * Copies between two views of the same type and shape. A contiguous source may also fill just the
 * front of a larger contiguous destination, if one of them is a vector or only their first axes
 * differ. A source that is larger than the destination is refused.
 *
 * Copying a view onto itself does nothing, and any other overlap is refused. Views with the same
 * strides are compared element by element, so two faces of one grid do not overlap. Other views
 * count as overlapping if their ranges of bytes do.
 *
 * If the source is an expression, this stores its values, and broadcasts them to the destination's
 * shape. The expression may read the destination itself, as in x = 2 * x, but no other view that
 * overlaps it.
 */
int gpuoffload_copy(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                    struct gpuoffload_view source, const struct gpuoffload_submit *submit);

/*
 * Sets every element of the destination. `value` points to one element of the destination's type.
 */
int gpuoffload_fill(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                    const void *value, const struct gpuoffload_submit *submit);

/*
 * These copy ordinary memory to and from a buffer, through pinned memory that they borrow.
 * They take their turn in the stream, and block. Their own failures need no acknowledging.
 */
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
    GPUOFFLOAD_COUNT = 1 << 16, /* the elements that the mask and GPUOFFLOAD_SKIP_NAN leave */
};

/* Returns "sum", "count_nan" and so on, or NULL unless `op` is exactly one known operation. */
const char *gpuoffload_op_name(enum gpuoffload_op op);

/*
 * Returns the type of the operation's results, which is float64, int64, uint64 or bool. Returns 0
 * if either argument is unknown.
 */
enum gpuoffload_dtype gpuoffload_op_dtype(enum gpuoffload_op op, enum gpuoffload_dtype source);

/*
 * These go in the `flags` of a reduction's or a histogram's options. They share no bit with the
 * operations or the submit flags, so a flag in the wrong place gives -EINVAL.
 */
enum gpuoffload_reduce_flag {
    GPUOFFLOAD_SKIP_NAN = 1 << 21,
    /* One result for each line along `axis` or `axes`, rather than one for the whole array. */
    GPUOFFLOAD_ALONG_AXIS = 1 << 22,
    /* Reductions only. The sum of floats is correctly rounded, and the mean is taken from it. */
    GPUOFFLOAD_EXACT = 1 << 23,
    /* Whole-array reductions only. Give a partial result instead of finished ones. */
    GPUOFFLOAD_PARTIAL = 1 << 24,
    /* Histograms only. Add to what the destination holds; no add from another stream is lost. */
    GPUOFFLOAD_ACCUMULATE = 1 << 25,
};

/*
 * A place for one operation's results, whose type must be gpuoffload_op_dtype(). Along an axis, its
 * shape is the source's without the reduced axes. Over segments, it is a vector with one element
 * for each segment. For a whole array, it is any view of one element.
 *
 * The dot of two integer types may also go to int64 or uint64, which gets its value modulo 2^64.
 */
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
    /* Each operation needs an output along an axis or over segments. Otherwise they are optional.
     */
    const struct gpuoffload_output *outputs;
    size_t output_count;
    double correction; /* in place of `ddof`: any finite number, even fractional or negative */
    /* Unless this is 0, GPUOFFLOAD_ALONG_AXIS takes these axes instead of `axis`: bit i stands for
     * axis i. A line is then all their elements in C order, and an output has the other axes. */
    uint64_t axes;
};

/*
 * The extremum of nothing fails with -EDOM for a whole array, and along an axis of length 0. An
 * empty segment, or a line that the mask leaves empty, gets the position -1 instead. Its minimum
 * and maximum are NaN for floats, and otherwise the type's greatest and least values. To tell those
 * from real elements, ask for a position too.
 */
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
    uint64_t count; /* the result of GPUOFFLOAD_COUNT, even if that was not asked for */
    struct gpuoffload_number sum, min, max;
    int64_t argmin, argmax; /* in C order */
    double mean, var, std;
    int64_t count_nonzero, count_nan;
    double norm1, norm2, norminf, dot;
};

/* Returns the result of one operation. Its `dtype` is 0 if that operation was not asked for. */
struct gpuoffload_number gpuoffload_result_get(const struct gpuoffload_result *result,
                                               enum gpuoffload_op op);

/* Waits for a whole-array reduction, then gives its results or returns its failure. */
int gpuoffload_operation_result(struct gpuoffload_operation *operation,
                                struct gpuoffload_result *result);

/*
 * Does gpuoffload_reduce() with GPUOFFLOAD_BLOCK, and gives the results. It cannot be used with
 * GPUOFFLOAD_PARTIAL. `result` may be NULL when there are outputs. Along an axis or over segments,
 * `result` is zeroed.
 */
int gpuoffload_reduce_wait(struct gpuoffload_stream *stream, struct gpuoffload_view source,
                           uint32_t ops, const struct gpuoffload_reduce_options *options,
                           struct gpuoffload_result *result);

/* ---- Groups ---- */

#define GPUOFFLOAD_MAX_GROUPS 16777216

struct gpuoffload_group_options {
    size_t size;
    uint32_t flags;    /* GPUOFFLOAD_SKIP_NAN. Sums are exact with or without GPUOFFLOAD_EXACT. */
    uint32_t reserved; /* 0 */
    struct gpuoffload_view mask; /* as for a reduction */
    /* One for each operation: a vector of gpuoffload_op_dtype(), with an element for each group. */
    const struct gpuoffload_output *outputs;
    size_t output_count;
    double correction;             /* var and std divide by count - correction */
    struct gpuoffload_view totals; /* in place of the outputs; see gpuoffload_totals_room() */
};

/*
 * Reduces the values that have each key. The operations are count, sum, mean, var, std, min, max,
 * argmin and argmax. Sums of floats are correctly rounded. An empty group gets what an empty
 * segment does, and positions count through all the keys, in C order.
 *
 * The keys are integers or bool, in any order. The values and the mask broadcast to their shape,
 * and each of the three may be an expression. A count needs no values, so they may be a zeroed
 * view.
 *
 * If a key that the mask keeps is not from 0 to `groups` - 1, the operation fails with -ERANGE and
 * names the first such key. It writes nothing then.
 */
int gpuoffload_reduce_groups(struct gpuoffload_stream *stream, struct gpuoffload_view values,
                             struct gpuoffload_view keys, uint64_t groups, uint32_t ops,
                             const struct gpuoffload_group_options *options,
                             const struct gpuoffload_submit *submit);

/* ---- Top k ---- */

#define GPUOFFLOAD_MAX_TOPK 65536

struct gpuoffload_topk_options {
    size_t size;
    uint32_t flags; /* GPUOFFLOAD_SKIP_NAN and GPUOFFLOAD_ALONG_AXIS */
    int32_t axis;   /* as for a reduction */
    bool smallest;  /* Find the smallest elements, rather than the largest. */
    struct gpuoffload_view mask;
    struct gpuoffload_view segments;
    uint64_t first_position; /* is added to every position but -1 */
};

/*
 * Finds the k largest elements of the source, in order, and their positions. `values` has the
 * source's type, and `positions` is int64. Their last axis has k elements. Along an axis or over
 * segments, the earlier axes are as for a reduction's output. Positions count as argmax's do.
 *
 * The lowest position wins a tie, and the two zeros tie. NaN is above infinity, unless it is
 * skipped. If fewer than k elements are selected, the rest have position -1 and the worst value of
 * the type, which for a float is an infinity.
 */
int gpuoffload_topk(struct gpuoffload_stream *stream, struct gpuoffload_view values,
                    struct gpuoffload_view positions, struct gpuoffload_view source,
                    const struct gpuoffload_topk_options *options,
                    const struct gpuoffload_submit *submit);

/* ---- Quantiles (docs/quantiles.md defines them) ---- */

#define GPUOFFLOAD_MAX_QUANTILES 128

/* What to give for a quantile that falls between two elements. The first five are NumPy's. */
enum gpuoffload_quantile_method {
    GPUOFFLOAD_QUANTILE_LINEAR,
    GPUOFFLOAD_QUANTILE_LOWER,
    GPUOFFLOAD_QUANTILE_HIGHER,
    GPUOFFLOAD_QUANTILE_NEAREST,
    GPUOFFLOAD_QUANTILE_MIDPOINT,
    GPUOFFLOAD_QUANTILE_MEAN, /* half the sum of the two, as numpy.median() rounds it */
};

struct gpuoffload_quantile_options {
    size_t size;
    uint32_t flags; /* GPUOFFLOAD_SKIP_NAN and GPUOFFLOAD_ALONG_AXIS */
    int32_t axis;   /* as for a reduction */
    enum gpuoffload_quantile_method method;
    struct gpuoffload_view mask;
};

/*
 * Finds the exact quantiles of the source at `count` fractions, each from 0 to 1 and in any order.
 * The call copies the fractions. The last axis of `destination` has `count` elements. Along an
 * axis, the earlier axes are as for a reduction's output.
 *
 * The destination may be float64. It may also have the source's type, if that is a float or if the
 * method is lower, higher or nearest. A row gives NaN if it has a NaN that is not skipped, or no
 * selected element. The latter fails with -EDOM if the destination is not of floats.
 */
int gpuoffload_quantile(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                        struct gpuoffload_view source, const double *fractions, size_t count,
                        const struct gpuoffload_quantile_options *options,
                        const struct gpuoffload_submit *submit);

/* ---- Histograms ---- */

/* These three cells follow the bins of a histogram. */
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
    struct gpuoffload_view edges;   /* bins + 1 adjacent, non-decreasing values of any type */
    struct gpuoffload_view weights; /* any type; broadcast to the source's shape */
    struct gpuoffload_view mask;
    struct gpuoffload_view segments;
    /* Each that has a `dtype` replaces `low` or `high`, so an end can be an exact 64-bit integer.
     * If the two are equal, each moves out by 0.5. */
    struct gpuoffload_number range[2];
    /* The ends count as NumPy scalars of this type or, with 0, as plain Python numbers. For the
     * bins of numpy.histogram(source), give the source's type, and its min and max as `range`. */
    enum gpuoffload_dtype range_dtype;
    uint32_t reserved; /* 0 */
    /* With weights, this may get the sums of their squares. It is like the destination. */
    struct gpuoffload_view variances;
};

/*
 * Counts the source's elements into bins. The last axis of `destination` has one element for each
 * bin, plus GPUOFFLOAD_HISTOGRAM_EXTRAS. They are int64 counts or, with weights, exact sums rounded
 * to float64. Along an axis or over segments, the earlier axes are as for a reduction's output.
 * There can be at most 2^20 bins.
 */
int gpuoffload_histogram(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                         struct gpuoffload_view source,
                         const struct gpuoffload_histogram_options *options,
                         const struct gpuoffload_submit *submit);

/*
 * Writes the bins + 1 edges that gpuoffload_histogram() uses for equal bins of a source of this
 * type. They are those of numpy.histogram(). Returns the float type that they were rounded to, or
 * -EINVAL if the range does not rise, is not finite, or is too narrow for the edges to differ.
 * It needs no connection.
 */
int gpuoffload_histogram_edges(enum gpuoffload_dtype source_dtype, uint32_t bins,
                               const struct gpuoffload_histogram_options *options, double *edges);

#define GPUOFFLOAD_MAX_AXES 4

struct gpuoffload_axis {
    struct gpuoffload_view coordinates; /* Those of a later axis broadcast to the first one's. */
    uint32_t bins;
    uint32_t reserved;            /* 0 */
    double low, high;             /* the range of equal bins, whose edges are float64 */
    struct gpuoffload_view edges; /* or else bins + 1 adjacent, non-decreasing values */
};

struct gpuoffload_histogramdd_options {
    size_t size;
    uint32_t flags;    /* GPUOFFLOAD_SKIP_NAN and GPUOFFLOAD_ACCUMULATE */
    uint32_t reserved; /* 0 */
    struct gpuoffload_view weights, mask, variances; /* as for gpuoffload_histogram() */
    /* In place of the destination and the variances; see gpuoffload_totals_room(). */
    struct gpuoffload_view totals;
};

/*
 * Counts points, or adds up their weights, in bins on up to four axes. `destination` has an axis
 * for each, with its bins and then GPUOFFLOAD_HISTOGRAM_EXTRAS, and at most GPUOFFLOAD_MAX_GROUPS
 * cells in all. Its type is as for gpuoffload_histogram(). The coordinates, the weights and the
 * mask may be expressions.
 */
int gpuoffload_histogramdd(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                           const struct gpuoffload_axis *axes, size_t axis_count,
                           const struct gpuoffload_histogramdd_options *options,
                           const struct gpuoffload_submit *submit);

/* ---- Selection ---- */

/*
 * These write from the front of `destination`, in C order. It must be contiguous, and must not
 * overlap what is read.
 */

/*
 * Writes source[i], with the source's other axes, for each i in `indices`. Those have any integer
 * type and shape, and may be an expression. Negative ones count from the end. The destination has
 * the source's type and exactly as many elements as the result. The operation fails with -ERANGE
 * if an index is out of range, and the destination's contents are then unspecified.
 */
int gpuoffload_take(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                    struct gpuoffload_view source, struct gpuoffload_view indices,
                    const struct gpuoffload_submit *submit);

/*
 * Writes source[mask], and leaves the rest of the destination as it is. The mask is bool, int8 or
 * uint8. It has the shape of the source's leading axes, so each element that is not zero selects
 * a row with the other axes. Either may be an expression. The destination has the source's type.
 *
 * `count` is one int64, which gets the number of selected rows; a zeroed view leaves it out. If
 * they do not all fit, the first ones are written, and so is the count, and the operation fails
 * with -ENOBUFS.
 */
int gpuoffload_compress(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                        struct gpuoffload_view count, struct gpuoffload_view source,
                        struct gpuoffload_view mask, const struct gpuoffload_submit *submit);

/*
 * Does the same, but writes the positions of what the mask selects, as int64. A destination of
 * shape (capacity,) gets positions in C order, and one of shape (capacity, the mask's rank) gets
 * coordinates.
 */
int gpuoffload_nonzero(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                       struct gpuoffload_view count, struct gpuoffload_view mask,
                       const struct gpuoffload_submit *submit);

/* ---- Searches (docs/search.md defines the scores) ---- */

#define GPUOFFLOAD_MAX_SEARCH_COLUMNS 16384
#define GPUOFFLOAD_MAX_SEARCH_K 65536

enum gpuoffload_metric {
    GPUOFFLOAD_METRIC_DOT,    /* The largest dot product is best. */
    GPUOFFLOAD_METRIC_COSINE, /* The largest cosine is best. */
    GPUOFFLOAD_METRIC_L2,     /* The smallest squared distance is best. */
};

struct gpuoffload_search_options {
    size_t size;
    enum gpuoffload_metric metric;
    /* Only rows where this is not zero are searched. It is a vector or an expression of bool, int8
     * or uint8, with an element for each row. In memory it may also have a row for each query. */
    struct gpuoffload_view filter;
    uint64_t first_row; /* the number that the hits give to the matrix's first row */
};

/*
 * Finds the best k rows of a matrix for one query, which is a vector, or for each row of `queries`.
 * The matrix and the queries may each have any float type, int8 or uint8. `scores` is float64 and
 * `rows` is int64. Their shape is (k) for one query and (n, k) for n.
 *
 * The best hit comes first, and the lowest row wins a tie. A row whose score is NaN is no hit. If
 * there are fewer than k, the rest have row -1 and the worst score, which is an infinity. A query
 * with a NaN or an infinity fails the operation with -EINVAL.
 *
 * Searches of one matrix that are waiting on different streams share a pass over it, even between
 * processes. That changes no bit. A cancelled search that shares a pass ends when the pass does.
 */
int gpuoffload_search(struct gpuoffload_stream *stream, struct gpuoffload_view scores,
                      struct gpuoffload_view rows, struct gpuoffload_view matrix,
                      struct gpuoffload_view queries,
                      const struct gpuoffload_search_options *options,
                      const struct gpuoffload_submit *submit);

/* ---- Merging the best of several pieces ---- */

enum gpuoffload_best_flag {
    GPUOFFLOAD_BEST_SMALLEST = 1 << 0, /* as for GPUOFFLOAD_METRIC_L2 */
};

/*
 * Lists in ordinary memory of the best values and their positions, such as a search's scores and
 * rows. Each has the best first, and then the lowest position. NaN counts as above infinity. A
 * negative position marks a missing entry, and those come last.
 */
struct gpuoffload_best {
    size_t size;
    enum gpuoffload_dtype dtype; /* of the values */
    uint32_t flags;              /* enum gpuoffload_best_flag */
    size_t list_count, k;        /* Both arrays have this shape, in C order. */
    void *values;
    int64_t *positions;
};

/*
 * Replaces each list of `best` with the best k entries of itself and the same list of `other`,
 * whose k may differ. Pieces of an array can be merged in any order, and give the answer for the
 * whole, if their positions count from the start of the whole. It needs no daemon, and changes
 * nothing if it fails, as it does for a list that is out of order.
 */
int gpuoffload_best_merge(const struct gpuoffload_best *best, const struct gpuoffload_best *other);

/* ---- Partial results ---- */

/* The state of a reduction, as versioned bytes that can be stored or sent to any machine. */
struct gpuoffload_partial {
    unsigned char bytes[512];
};

/*
 * To get the bits of one call from several, cut the array into pieces of equal length, which must
 * be this number times a power of two. The last piece may be shorter. Merge piece 0 with 1, 2 with
 * 3, and so on, and then merge those results in the same way. Exact sums, integer sums and dots,
 * counts, minima and maxima have the same bits for any cuts, if the pieces are merged in order.
 */
#define GPUOFFLOAD_TILE_LENGTH 1024

/* Waits for a GPUOFFLOAD_PARTIAL reduction, then gives its state or returns its failure. */
int gpuoffload_operation_partial(struct gpuoffload_operation *operation,
                                 struct gpuoffload_partial *partial);

/* The next two functions need no daemon, and do not depend on the caller's floating-point mode. */

/*
 * Merges `next` into `partial`. `next` must cover the elements that come right after those of
 * `partial`, reduced with the same type, operations and options. The positions that argmin and
 * argmax give count on from one piece to the next. Start from the first piece's result, not from a
 * zeroed struct.
 */
int gpuoffload_partial_merge(struct gpuoffload_partial *partial,
                             const struct gpuoffload_partial *next);
int gpuoffload_partial_finish(const struct gpuoffload_partial *partial,
                              struct gpuoffload_result *result);

/* ---- Totals: the partial results of groups and histograms ---- */

/*
 * Totals are versioned bytes that can be stored or sent to any machine. Those of the pieces of an
 * array merge to the bits of one call, for any cuts. To get them, give an operation a contiguous
 * vector of uint64 as its `totals`. Their size depends on the data. If the vector is too short, the
 * operation fails with -ENOBUFS and says how many bytes it needs.
 *
 * This function returns enough bytes for `cells` groups or cells, if the greatest value or weight
 * is at most 2^span times the least that is not zero. A span of 0 allows for any values. For a
 * histogram, `ops` is GPUOFFLOAD_COUNT or, with weights, GPUOFFLOAD_SUM | GPUOFFLOAD_VAR. It
 * returns 0 for more than GPUOFFLOAD_MAX_GROUPS.
 */
size_t gpuoffload_totals_room(uint32_t ops, uint64_t cells, uint32_t span);

struct gpuoffload_totals_axis {
    uint32_t bins;
    /* Each edge is stored in 8 bytes, as gpuoffload_op_dtype(GPUOFFLOAD_MIN) of this type. */
    enum gpuoffload_dtype edge_dtype;
    size_t edges_offset; /* in the totals */
};

struct gpuoffload_totals_info {
    size_t size;
    size_t bytes;                /* that the totals take, from the start of their room */
    uint64_t places;             /* selected or not */
    enum gpuoffload_dtype dtype; /* of the values, or 0 if there were none */
    uint32_t ops;
    uint32_t cells;      /* the groups, or all the cells of a histogram */
    uint32_t axis_count; /* 0 for groups */
    struct gpuoffload_totals_axis axes[GPUOFFLOAD_MAX_AXES];
};

/*
 * The next three functions need no daemon. Each takes totals with any alignment, and how many bytes
 * it may read there. They return -EINVAL for damage, and -EOPNOTSUPP for a later format.
 */
int gpuoffload_totals_describe(const void *totals, size_t room,
                               struct gpuoffload_totals_info *info);

/*
 * Makes the totals of both pieces, which you release with free(). They must have the same type,
 * operations, options and groups or edges. Their order matters only to extrema: the positions in
 * `next` count on from those in `first`.
 */
int gpuoffload_totals_merge(const void *first, size_t first_room, const void *next,
                            size_t next_room, void **merged, size_t *merged_bytes);

/*
 * Writes one operation's results to an array of gpuoffload_op_dtype(), whose `count` is that of the
 * cells. All totals have GPUOFFLOAD_COUNT. A histogram's cells are in C order; with weights,
 * GPUOFFLOAD_SUM gives their sums and GPUOFFLOAD_VAR the sums of their squares.
 */
int gpuoffload_totals_finish(const void *totals, size_t room, enum gpuoffload_op op, void *results,
                             size_t count);

/* ---- Events ---- */

/* Creates an event, which works with every stream of its connection, on any device. Blocks. */
int gpuoffload_event_new(struct gpuoffload *gpu, struct gpuoffload_event **event);
void gpuoffload_event_free(struct gpuoffload_event *event);

/* Marks this point in the stream. */
int gpuoffload_event_record(struct gpuoffload_stream *stream, struct gpuoffload_event *event,
                            const struct gpuoffload_submit *submit);

/*
 * Makes the stream wait until the point where the event was last recorded before this call. Since
 * that point was submitted earlier, no set of waits can deadlock. If the event was never recorded,
 * the operation fails with -EINVAL.
 */
int gpuoffload_event_await(struct gpuoffload_stream *stream, struct gpuoffload_event *event,
                           const struct gpuoffload_submit *submit);

/*
 * Waits for the points where both events were last recorded, and gives the time from `start` to
 * `end`. It uses the daemon's clock, so it works across devices and includes time spent queued.
 */
int gpuoffload_event_elapsed(struct gpuoffload_event *start, struct gpuoffload_event *end,
                             int timeout_ms, int64_t *elapsed_ns);

/* ---- Plans ---- */

/* Creates an empty plan. Only one thread at a time may record into it. */
int gpuoffload_plan_new(struct gpuoffload *gpu, struct gpuoffload_plan **plan);

/*
 * Adds a stream that records instead of running. The plan owns it. Each copy, fill, store,
 * reduction, histogram, selection, search, top k and event wait that you give it becomes a step,
 * and must have a NULL `submit`. Steps are numbered from 0 across all the plan's streams. A call
 * that fails adds nothing.
 *
 * A reduction in a plan needs outputs, so it cannot be partial. A wait needs its event to have been
 * recorded earlier in the same plan. A plan has at most 64 streams and 4,096 steps, and its steps
 * must fit in a request of 1 MiB.
 */
int gpuoffload_plan_stream(struct gpuoffload_plan *plan, int device,
                           struct gpuoffload_stream **stream);

/*
 * Ends the recording and has the daemon check the steps. An error names the step at fault. Blocks.
 * The plan keeps each buffer alive from when a step names it until the plan is freed.
 */
int gpuoffload_plan_finish(struct gpuoffload_plan *plan);

/* Replays a finished plan as one operation of `stream`. A failure names its step, and steps that
 * have not started by then do not run. */
int gpuoffload_plan_run(struct gpuoffload_stream *stream, struct gpuoffload_plan *plan,
                        const struct gpuoffload_submit *submit);

void gpuoffload_plan_free(struct gpuoffload_plan *plan);

/* ---- Names (docs/names.md explains them) ---- */

/*
 * A name is 1 to 255 bytes of UTF-8 with no '/' or control character, and belongs to a user.
 * "USER/NAME" is another user's. It holds one array, or several under keys. Each change makes a new
 * version, with a greater number, and a version never changes.
 *
 * If the daemon has a state directory, a name is kept there unless it is temporary. A change then
 * returns only once it is safe on disk. If the connection is lost first, the change is there whole
 * or not at all.
 */

#define GPUOFFLOAD_MAX_NAMED_RANK 64
#define GPUOFFLOAD_MAX_KEYS 1024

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
    /* NULL, or up to 63 characters of printable ASCII that say what the numbers mean, such as
     * "datetime64[ns]". The daemon only keeps it, and checks that appended rows have the same. */
    const char *unit;
};

enum gpuoffload_publish_flag {
    GPUOFFLOAD_TEMPORARY = 1 << 0,  /* The name is not kept on disk. */
    GPUOFFLOAD_IF_VERSION = 1 << 1, /* See `if_version`. */
};

/* Appending and updating take only GPUOFFLOAD_IF_VERSION, and leave the rest as it was published.
 */
struct gpuoffload_publish_options {
    size_t size;
    enum gpuoffload_access access; /* who may open it */
    uint32_t group;                /* a gid, with GPUOFFLOAD_ACCESS_GROUP */
    uint64_t flags;
    /* With its flag, the change fails with -ESTALE unless the name is at this version. Version 0
     * means that the name does not exist. */
    uint64_t if_version;
    /* Makes room for this many rows in all, so that no append up to there moves the array. A buffer
     * that is large enough already provides the room, and from then on ends with its array. */
    uint64_t reserved_rows;
};

/* A key is 1 to 255 bytes of UTF-8 with no control character. It is NULL for a name's only array.
 */
struct gpuoffload_named_array {
    const char *key;
    struct gpuoffload_buffer *buffer;
    const struct gpuoffload_layout *layout;
};

/*
 * Gives a device buffer a name, atomically replacing any earlier holder of that name. It blocks
 * until the writes already submitted to the buffer have ended. If one of them failed, this returns
 * -ECANCELED until that failure is acknowledged. If the failed write's stream was freed first, it
 * returns -ECANCELED only once. What a cancelled operation or an unfinished upload left half
 * written must be written again first.
 *
 * A published buffer is read-only for good, and has at most one name. The name outlives this
 * process, and the buffer counts against the quota of the name's user.
 */
int gpuoffload_publish(struct gpuoffload_buffer *buffer, const char *name,
                       const struct gpuoffload_layout *layout,
                       const struct gpuoffload_publish_options *options);

/*
 * The next three calls each make a new version in one step, and put its number in `version` unless
 * that is NULL. They wait for pending writes as gpuoffload_publish() does. After any failure but
 * -EINTR or a lost connection, nothing has changed.
 *
 * This one publishes several buffers together, which must be on one device. If they all have the
 * same length, they are the columns of a table, and later changes must leave them with one length.
 */
int gpuoffload_publish_arrays(struct gpuoffload *gpu, const char *name,
                              const struct gpuoffload_named_array *arrays, size_t count,
                              const struct gpuoffload_publish_options *options, uint64_t *version);

/*
 * Adds rows to the ends of a name's arrays, which must be in C order. The rows have the type, unit
 * and shape of those that are there. They are copied, from host buffers or from buffers on the
 * name's device.
 */
int gpuoffload_append(struct gpuoffload *gpu, const char *name,
                      const struct gpuoffload_named_array *rows, size_t count,
                      const struct gpuoffload_publish_options *options, uint64_t *version);

/* Replaces or adds some keys, and shares the other arrays. It publishes the buffers that it gets.
 */
int gpuoffload_update(struct gpuoffload *gpu, const char *name,
                      const struct gpuoffload_named_array *arrays, size_t count,
                      const struct gpuoffload_publish_options *options, uint64_t *version);

/*
 * Opens the buffer that has this name now, read-only. It waits up to `timeout_ms` for the name to
 * appear, and then fails with -ENOENT. A name that you may not open counts as absent. If the name
 * is later replaced or removed, your buffer does not change, but from then on it counts against
 * your quota. A name with keys gives -EISDIR: open a snapshot of it.
 *
 * After a restart, a kept name may still be loading. With a timeout of 0 the call waits for that,
 * and otherwise it fails with -ETIMEDOUT when the time is up.
 *
 * If the daemon does not answer, it fails with -ETIMEDOUT half a second after the timeout. With a
 * timeout of 0, the daemon has 3 seconds.
 */
int gpuoffload_open(struct gpuoffload *gpu, const char *name, int timeout_ms,
                    struct gpuoffload_buffer **buffer);

/*
 * Returns the layout of an opened or published buffer, or NULL for any other. The buffer owns it.
 */
const struct gpuoffload_layout *gpuoffload_buffer_layout(const struct gpuoffload_buffer *buffer);

/*
 * Views all of a buffer. A named buffer has the type and shape that it was published with, except
 * that above rank 4 it is a vector in memory order. Any other buffer is viewed as bytes.
 */
struct gpuoffload_view gpuoffload_buffer_view(struct gpuoffload_buffer *buffer);

/* Returns 1 if its version is still the name's current one, and 0 if not. Blocks for one round
 * trip. */
int gpuoffload_buffer_is_current(struct gpuoffload_buffer *buffer);

/* Returns the version of an opened or published buffer, or 0 for any other. */
uint64_t gpuoffload_buffer_version(const struct gpuoffload_buffer *buffer);

/* Opens all the arrays of a name's current version, with or without keys, as gpuoffload_open(). */
int gpuoffload_snapshot_open(struct gpuoffload *gpu, const char *name, int timeout_ms,
                             struct gpuoffload_snapshot **snapshot);

/*
 * Opens a name, and first has it published if it is absent. Of all the clients that call this
 * together, one runs `load`, which must publish the name and return 0, or else return a negative
 * errno value for this call to return. If it fails or its process dies, another caller takes over.
 *
 * The others wait up to `timeout_ms`, and then fail with -ETIMEDOUT. Here 0 means for ever.
 */
int gpuoffload_open_or_publish(struct gpuoffload *gpu, const char *name, int timeout_ms,
                               int (*load)(struct gpuoffload *gpu, const char *name,
                                           void *user_data),
                               void *user_data, struct gpuoffload_snapshot **snapshot);

/*
 * Opens a name's current version through `*gpu`, and first connects if that is NULL, has been lost
 * or is the parent process's. It disconnects the old connection, which no other thread may be
 * using, and leaves the new one or NULL in `*gpu`. Free what you made from the old one.
 *
 * It waits up to `timeout_ms` for a daemon to be there, and then fails with -ECONNREFUSED. So
 * -ENOENT always means that the name is absent. A daemon that is there but silent is waited for
 * as by gpuoffload_connect() with `options`, and by gpuoffload_open() with a timeout of 0. It
 * repeats none of your operations or changes.
 */
int gpuoffload_reopen(struct gpuoffload **gpu, const struct gpuoffload_connect_options *options,
                      const char *name, int timeout_ms, struct gpuoffload_snapshot **snapshot);

/* The buffers that were made from a snapshot do not need it. */
void gpuoffload_snapshot_free(struct gpuoffload_snapshot *snapshot);

uint64_t gpuoffload_snapshot_version(const struct gpuoffload_snapshot *snapshot);
int gpuoffload_snapshot_device(const struct gpuoffload_snapshot *snapshot);

/*
 * These list its arrays, in the order of their publication. The snapshot owns the results. Both are
 * NULL past the end, and the key is NULL too if the name has no keys.
 */
size_t gpuoffload_snapshot_count(const struct gpuoffload_snapshot *snapshot);
const char *gpuoffload_snapshot_key(const struct gpuoffload_snapshot *snapshot, size_t index);
const struct gpuoffload_layout *
gpuoffload_snapshot_layout(const struct gpuoffload_snapshot *snapshot, size_t index);

/* Opens one of its arrays, read-only, or fails with -ENOENT. Blocks for one round trip. */
int gpuoffload_snapshot_buffer(struct gpuoffload_snapshot *snapshot, const char *key,
                               struct gpuoffload_buffer **buffer);

/* As gpuoffload_buffer_is_current(). */
int gpuoffload_snapshot_is_current(struct gpuoffload_snapshot *snapshot);

/* Removes one of your own names. An administrator may remove anyone's. Blocks. */
int gpuoffload_unpublish(struct gpuoffload *gpu, const char *name);

/* ---- Administration ---- */

/*
 * Gives the object that `gpuoffloadctl status --json` prints, as a string to release with free().
 */
int gpuoffload_status(struct gpuoffload *gpu, int timeout_ms, char **json);

/*
 * Drops the client that has this `id` in the status, as `gpuoffloadctl disconnect` does. Only root
 * and the daemon's own user may do so. Blocks.
 */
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
 * Times candidates for a device's tunable values, saves the fastest and puts them in force. No
 * result changes by a bit. Only root and the daemon's own user may do so, and the memory counts
 * against the caller's quotas. Blocks.
 *
 * `json` gets the values and their gains, as `gpuoffloadctl tune --json` prints them, in a string
 * to release with free(). It fails with -EBUSY during another search, and with -ENOSPC or -EACCES
 * if the tuning file cannot be written. After those failures nothing has changed.
 */
int gpuoffload_tune(struct gpuoffload *gpu, int device,
                    const struct gpuoffload_tune_options *options, char **json);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
