#ifndef GPUOFFLOAD_H
#define GPUOFFLOAD_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
#define GPUOFFLOAD_VERSION_MAJOR 0
#define GPUOFFLOAD_VERSION_MINOR 2
#define GPUOFFLOAD_VERSION_PATCH 0
#define GPUOFFLOAD_FOREVER (-1)
struct gpuoffload;
struct gpuoffload_buffer;
struct gpuoffload_stream;
struct gpuoffload_event;
struct gpuoffload_operation;
struct gpuoffload_plan;
const char *gpuoffload_error(void);
const char *gpuoffload_version(void);
enum gpuoffload_connect_flag {
    GPUOFFLOAD_CONNECT_NO_POLLING = 1 << 0,
};
struct gpuoffload_connect_options {
    size_t size;
    const char *socket;
    const char *command;
    int timeout_ms;
    uint32_t flags;
};
int gpuoffload_connect(const struct gpuoffload_connect_options *options, struct gpuoffload **gpu);
void gpuoffload_disconnect(struct gpuoffload *gpu);
#define GPUOFFLOAD_DEFAULT_DEVICE (-1)
struct gpuoffload_device {
    size_t size;
    const char *backend;
    const char *name;
    const char *uuid;
    const char *problem;
    uint64_t memory_bytes;
};
int gpuoffload_device_count(const struct gpuoffload *gpu);
int gpuoffload_device_default(const struct gpuoffload *gpu);
const struct gpuoffload_device *gpuoffload_device_get(const struct gpuoffload *gpu, int device);
int gpuoffload_device_least_loaded(struct gpuoffload *gpu);
enum gpuoffload_buffer_flag {
    GPUOFFLOAD_ZEROED = 1 << 0,
};
int gpuoffload_device_buffer_new(struct gpuoffload *gpu, int device, uint64_t size,
                                 struct gpuoffload_buffer **buffer);
int gpuoffload_host_buffer_new(struct gpuoffload *gpu, uint64_t size, uint32_t flags,
                               struct gpuoffload_buffer **buffer);
void gpuoffload_buffer_free(struct gpuoffload_buffer *buffer);
void *gpuoffload_buffer_data(const struct gpuoffload_buffer *buffer);
uint64_t gpuoffload_buffer_size(const struct gpuoffload_buffer *buffer);
#define GPUOFFLOAD_HOST (-2)
int gpuoffload_buffer_device(const struct gpuoffload_buffer *buffer);
enum gpuoffload_dtype {
    GPUOFFLOAD_BOOL = 1,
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
const char *gpuoffload_dtype_name(enum gpuoffload_dtype dtype);
size_t gpuoffload_dtype_size(enum gpuoffload_dtype dtype);
#define GPUOFFLOAD_MAX_RANK 4
struct gpuoffload_view {
    struct gpuoffload_buffer *buffer;
    uint64_t offset;
    enum gpuoffload_dtype dtype;
    uint32_t rank;
    uint64_t shape[GPUOFFLOAD_MAX_RANK];
    int64_t strides[GPUOFFLOAD_MAX_RANK];
};
struct gpuoffload_view gpuoffload_vector(struct gpuoffload_buffer *buffer,
                                         enum gpuoffload_dtype dtype, uint64_t count);
struct gpuoffload_view gpuoffload_array(struct gpuoffload_buffer *buffer,
                                        enum gpuoffload_dtype dtype, uint32_t rank,
                                        const uint64_t *shape);
struct gpuoffload_view gpuoffload_bytes(struct gpuoffload_buffer *buffer, uint64_t offset,
                                        uint64_t size);
struct gpuoffload_view gpuoffload_slice(struct gpuoffload_view view, uint32_t axis, uint64_t start,
                                        uint64_t count, int64_t step);
struct gpuoffload_view gpuoffload_index(struct gpuoffload_view view, uint32_t axis, uint64_t index);
int gpuoffload_stream_new(struct gpuoffload *gpu, int device, struct gpuoffload_stream **stream);
void gpuoffload_stream_free(struct gpuoffload_stream *stream);
struct gpuoffload_stream *gpuoffload_default_stream(struct gpuoffload *gpu);
int gpuoffload_stream_device(const struct gpuoffload_stream *stream);
int gpuoffload_stream_wait(struct gpuoffload_stream *stream, int timeout_ms);
int gpuoffload_stream_acknowledge(struct gpuoffload_stream *stream);
int gpuoffload_wait(struct gpuoffload *gpu, int timeout_ms);
typedef void gpuoffload_callback(struct gpuoffload_operation *operation, void *user_data);
enum gpuoffload_submit_flag {
    GPUOFFLOAD_BLOCK = 1 << 28,
    GPUOFFLOAD_NO_WAIT = 1 << 29,
    GPUOFFLOAD_TIMED = 1 << 30,
};
struct gpuoffload_submit {
    size_t size;
    gpuoffload_callback *callback;
    void *user_data;
    struct gpuoffload_operation **operation;
    uint32_t flags;
    uint32_t reserved;
};
int gpuoffload_operation_wait(struct gpuoffload_operation *operation, int timeout_ms);
int gpuoffload_operation_timing(struct gpuoffload_operation *operation, uint64_t *queued_ns,
                                uint64_t *device_ns);
void gpuoffload_operation_free(struct gpuoffload_operation *operation);
int gpuoffload_fd(struct gpuoffload *gpu);
int gpuoffload_dispatch(struct gpuoffload *gpu);
void gpuoffload_batch_begin(struct gpuoffload *gpu);
int gpuoffload_batch_end(struct gpuoffload *gpu);
int gpuoffload_copy(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                    struct gpuoffload_view source, const struct gpuoffload_submit *submit);
int gpuoffload_fill(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                    const void *value, const struct gpuoffload_submit *submit);
int gpuoffload_upload(struct gpuoffload_stream *stream, struct gpuoffload_buffer *buffer,
                      uint64_t offset, const void *data, size_t size);
int gpuoffload_download(struct gpuoffload_stream *stream, struct gpuoffload_buffer *buffer,
                        uint64_t offset, void *data, size_t size);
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
const char *gpuoffload_op_name(enum gpuoffload_op op);
enum gpuoffload_dtype gpuoffload_op_dtype(enum gpuoffload_op op, enum gpuoffload_dtype source);
enum gpuoffload_reduce_flag {
    GPUOFFLOAD_SKIP_NAN = 1 << 21,
    GPUOFFLOAD_ALONG_AXIS = 1 << 22,
    GPUOFFLOAD_EXACT = 1 << 23,
    GPUOFFLOAD_PARTIAL = 1 << 24,
    GPUOFFLOAD_ACCUMULATE = 1 << 25,
};
struct gpuoffload_output {
    enum gpuoffload_op op;
    struct gpuoffload_view view;
};
struct gpuoffload_reduce_options {
    size_t size;
    uint32_t flags;
    int32_t axis;
    uint64_t ddof;
    struct gpuoffload_view second;
    struct gpuoffload_view mask;
    struct gpuoffload_view segments;
    const struct gpuoffload_output *outputs;
    size_t output_count;
};
int gpuoffload_reduce(struct gpuoffload_stream *stream, struct gpuoffload_view source, uint32_t ops,
                      const struct gpuoffload_reduce_options *options,
                      const struct gpuoffload_submit *submit);
struct gpuoffload_number {
    enum gpuoffload_dtype dtype;
    double real;
    int64_t integer;
    uint64_t unsigned_integer;
};
struct gpuoffload_result {
    size_t size;
    uint32_t ops;
    bool any, all;
    uint64_t count;
    struct gpuoffload_number sum, min, max;
    int64_t argmin, argmax;
    double mean, var, std;
    int64_t count_nonzero, count_nan;
    double norm1, norm2, norminf, dot;
};
struct gpuoffload_number gpuoffload_result_get(const struct gpuoffload_result *result,
                                               enum gpuoffload_op op);
int gpuoffload_operation_result(struct gpuoffload_operation *operation,
                                struct gpuoffload_result *result);
int gpuoffload_reduce_wait(struct gpuoffload_stream *stream, struct gpuoffload_view source,
                           uint32_t ops, const struct gpuoffload_reduce_options *options,
                           struct gpuoffload_result *result);
enum gpuoffload_histogram_extra {
    GPUOFFLOAD_HISTOGRAM_UNDERFLOW,
    GPUOFFLOAD_HISTOGRAM_OVERFLOW,
    GPUOFFLOAD_HISTOGRAM_NAN,
    GPUOFFLOAD_HISTOGRAM_EXTRAS
};
struct gpuoffload_histogram_options {
    size_t size;
    uint32_t flags;
    int32_t axis;
    double low, high;
    struct gpuoffload_view edges;
    struct gpuoffload_view weights;
    struct gpuoffload_view mask;
    struct gpuoffload_view segments;
};
int gpuoffload_histogram(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                         struct gpuoffload_view source,
                         const struct gpuoffload_histogram_options *options,
                         const struct gpuoffload_submit *submit);
struct gpuoffload_partial {
    unsigned char bytes[512];
};
#define GPUOFFLOAD_TILE_LENGTH 1024
int gpuoffload_operation_partial(struct gpuoffload_operation *operation,
                                 struct gpuoffload_partial *partial);
int gpuoffload_partial_merge(struct gpuoffload_partial *partial,
                             const struct gpuoffload_partial *next);
int gpuoffload_partial_finish(const struct gpuoffload_partial *partial,
                              struct gpuoffload_result *result);
int gpuoffload_event_new(struct gpuoffload *gpu, struct gpuoffload_event **event);
void gpuoffload_event_free(struct gpuoffload_event *event);
int gpuoffload_event_record(struct gpuoffload_stream *stream, struct gpuoffload_event *event,
                            const struct gpuoffload_submit *submit);
int gpuoffload_event_await(struct gpuoffload_stream *stream, struct gpuoffload_event *event,
                           const struct gpuoffload_submit *submit);
int gpuoffload_event_elapsed(struct gpuoffload_event *start, struct gpuoffload_event *end,
                             int timeout_ms, int64_t *elapsed_ns);
int gpuoffload_plan_new(struct gpuoffload *gpu, struct gpuoffload_plan **plan);
int gpuoffload_plan_stream(struct gpuoffload_plan *plan, int device,
                           struct gpuoffload_stream **stream);
int gpuoffload_plan_finish(struct gpuoffload_plan *plan);
int gpuoffload_plan_run(struct gpuoffload_stream *stream, struct gpuoffload_plan *plan,
                        const struct gpuoffload_submit *submit);
void gpuoffload_plan_free(struct gpuoffload_plan *plan);
#define GPUOFFLOAD_MAX_NAMED_RANK 64
enum gpuoffload_access {
    GPUOFFLOAD_ACCESS_OWNER,
    GPUOFFLOAD_ACCESS_GROUP,
    GPUOFFLOAD_ACCESS_EVERYONE,
};
struct gpuoffload_layout {
    size_t size;
    enum gpuoffload_dtype dtype;
    uint32_t rank;
    bool fortran_order;
    const uint64_t *shape;
};
struct gpuoffload_publish_options {
    size_t size;
    enum gpuoffload_access access;
    uint32_t group;
};
int gpuoffload_publish(struct gpuoffload_buffer *buffer, const char *name,
                       const struct gpuoffload_layout *layout,
                       const struct gpuoffload_publish_options *options);
int gpuoffload_open(struct gpuoffload *gpu, const char *name, int timeout_ms,
                    struct gpuoffload_buffer **buffer);
const struct gpuoffload_layout *gpuoffload_buffer_layout(const struct gpuoffload_buffer *buffer);
struct gpuoffload_view gpuoffload_buffer_view(struct gpuoffload_buffer *buffer);
int gpuoffload_buffer_is_current(struct gpuoffload_buffer *buffer);
int gpuoffload_unpublish(struct gpuoffload *gpu, const char *name);
int gpuoffload_status(struct gpuoffload *gpu, int timeout_ms, char **json);
int gpuoffload_evict(struct gpuoffload *gpu, uint64_t client);
enum gpuoffload_tune_level {
    GPUOFFLOAD_TUNE_NONE = 1,
    GPUOFFLOAD_TUNE_RAPID,
    GPUOFFLOAD_TUNE_NORMAL,
    GPUOFFLOAD_TUNE_EXHAUSTIVE,
};
struct gpuoffload_tune_options {
    size_t size;
    enum gpuoffload_tune_level level;
    void (*progress)(int percent, void *user_data);
    void *user_data;
};
int gpuoffload_tune(struct gpuoffload *gpu, int device,
                    const struct gpuoffload_tune_options *options, char **json);
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
