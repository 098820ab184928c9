/* Publishes buffers under names and opens them, with the layouts that describe their arrays. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "client/library/connection/call.h"
#include "client/library/resources/buffer.h"
#include "client/library/support/sized_struct.h"
#include "compute/dtype.h"

/* The daemon keeps the timeout of an open, and has this much longer for its answer to arrive. */
#define ANSWER_MS 500

/* An open that does not wait for its name still needs an answer, even from a busy daemon. */
#define ANSWER_WITHOUT_TIMEOUT_MS 3000

static ProtobufCBinaryData name_bytes(const char *name)
{
    return (ProtobufCBinaryData){strlen(name), (uint8_t *)name};
}

static void named_layout_fill(struct named_layout *named, const WireLayout *wire)
{
    named->layout = (struct gpuoffload_layout){.size = sizeof named->layout,
                                               .dtype = (enum gpuoffload_dtype)wire->dtype,
                                               .rank = (uint32_t)wire->n_shape,
                                               .fortran_order = wire->fortran_order,
                                               .shape = named->shape};
    for (size_t axis = 0; axis < wire->n_shape; axis++)
        named->shape[axis] = wire->shape[axis];
}

/* Returns the number of elements, or UINT64_MAX if there are too many to count. */
static uint64_t shape_count(const uint64_t *shape, size_t rank)
{
    uint64_t count = 1;
    for (size_t axis = 0; axis < rank; axis++)
        if (__builtin_mul_overflow(count, shape[axis], &count))
            count = UINT64_MAX;
    return count;
}

static int layout_read(WireLayout *wire, const struct gpuoffload_layout *given)
{
    if (!given)
        return report_null("the layout");
    struct gpuoffload_layout layout;
    int status = sized_read(&layout, given, SIZED(gpuoffload_layout, shape));
    if (status < 0)
        return status;
    if (!dtype_is_valid(layout.dtype))
        return report(-EINVAL, "the layout's type %u is unknown", (unsigned)layout.dtype);
    if (layout.rank > GPUOFFLOAD_MAX_NAMED_RANK)
        return report(-EINVAL, "the layout's rank %u is above the limit of %d", layout.rank,
                      GPUOFFLOAD_MAX_NAMED_RANK);
    if (layout.rank > 0 && !layout.shape)
        return report_null("the layout's shape");
    wire->dtype = (Gpuoffload__Wire__Dtype)layout.dtype;
    wire->n_shape = layout.rank;
    wire->shape = (uint64_t *)layout.shape;
    wire->fortran_order = layout.fortran_order;
    return 0;
}

/* The layout's memory is allocated first, because nothing may fail once the name exists. */
static int buffer_publish(struct gpuoffload_buffer *buffer, WirePublish *publish)
{
    struct named_layout *named = malloc(sizeof *named);
    if (!named)
        return report_no_memory("a layout");
    struct call call = call_of(WIRE(REQUEST__KIND_PUBLISH));
    call.request.publish = publish;
    connection_lock(buffer->object.gpu);
    int status = call_run(buffer->object.gpu, &call);
    if (status == 0 && !buffer->named) {
        buffer->named = named;
        named = NULL;
    }
    if (status == 0)
        named_layout_fill(buffer->named, publish->layout);
    connection_unlock(buffer->object.gpu);
    free(named);
    return status;
}

int gpuoffload_publish(struct gpuoffload_buffer *buffer, const char *name,
                       const struct gpuoffload_layout *layout,
                       const struct gpuoffload_publish_options *options)
{
    if (!buffer || !name)
        return report_null(buffer ? "the name" : "the buffer");
    struct gpuoffload_publish_options settings;
    WireLayout wire_layout = WIRE(LAYOUT__INIT);
    int status = buffer_check_is_memory(buffer, "the buffer");
    if (status == 0)
        status = sized_read(&settings, options, SIZED(gpuoffload_publish_options, group));
    if (status == 0)
        status = layout_read(&wire_layout, layout);
    if (status != 0)
        return status;
    WirePublish publish = WIRE(PUBLISH__INIT);
    publish.buffer = buffer->object.handle;
    publish.name = name_bytes(name);
    publish.layout = &wire_layout;
    publish.access = (Gpuoffload__Wire__Access)settings.access;
    publish.group = settings.group;
    return buffer_publish(buffer, &publish);
}

static int opened_accept(void *context, const WireReply *reply, struct error *error)
{
    struct gpuoffload_buffer *buffer = context;
    if (reply->kind_case != WIRE(REPLY__KIND_OPENED) || !reply->opened->layout)
        return error_set(error, -EPROTO, "the daemon did not describe the buffer that it opened");
    const WireOpened *opened = reply->opened;
    const WireLayout *layout = opened->layout;
    if (!dtype_is_valid(layout->dtype))
        return error_set(error, -EOPNOTSUPP, "the named buffer's type %u needs a newer library",
                         (unsigned)layout->dtype);
    if (opened->device >= (uint32_t)buffer->object.gpu->devices.count ||
        layout->n_shape > GPUOFFLOAD_MAX_NAMED_RANK ||
        shape_count(layout->shape, layout->n_shape) > opened->size / dtype_size(layout->dtype))
        return error_set(error, -EPROTO,
                         "the daemon opened an impossible buffer: rank %zu and %" PRIu64
                         " bytes on device %u",
                         layout->n_shape, opened->size, opened->device);
    buffer->device = (int)opened->device;
    buffer->size = opened->size;
    named_layout_fill(buffer->named, layout);
    return 0;
}

static int buffer_open(struct gpuoffload_buffer *buffer, const char *name, int timeout_ms)
{
    buffer->named = malloc(sizeof *buffer->named);
    if (!buffer->named)
        return report_no_memory("a layout");
    WireOpen open = WIRE(OPEN__INIT);
    open.handle = buffer->object.handle;
    open.name = name_bytes(name);
    open.timeout_ms = timeout_ms;
    struct call call = call_of(WIRE(REQUEST__KIND_OPEN));
    call.request.open = &open;
    if (timeout_ms == 0)
        call.deadline = deadline_in(ANSWER_WITHOUT_TIMEOUT_MS);
    else if (timeout_ms > 0)
        call.deadline = deadline_in(timeout_ms) + ANSWER_MS * NS_PER_MS;
    call.creates = &buffer->object;
    call.accept = opened_accept;
    call.context = buffer;
    return call_run(buffer->object.gpu, &call);
}

int gpuoffload_open(struct gpuoffload *gpu, const char *name, int timeout_ms,
                    struct gpuoffload_buffer **buffer)
{
    if (!buffer)
        return report_null("the place for the buffer");
    *buffer = NULL;
    if (!gpu || !name)
        return report_null(gpu ? "the name" : "the connection");
    connection_lock(gpu);
    struct gpuoffload_buffer *made = buffer_new(gpu, 0, 0);
    int status = made ? buffer_open(made, name, timeout_ms) : report_no_memory("a buffer");
    if (status == 0)
        *buffer = made;
    else if (made)
        buffer_release(made);
    connection_unlock(gpu);
    return status;
}

const struct gpuoffload_layout *gpuoffload_buffer_layout(const struct gpuoffload_buffer *buffer)
{
    if (!buffer)
        return NULL;
    connection_lock(buffer->object.gpu);
    const struct named_layout *named = buffer->named;
    connection_unlock(buffer->object.gpu);
    return named ? &named->layout : NULL;
}

/* Fortran order is C order with the axes reversed. */
static struct gpuoffload_view fortran_array(struct gpuoffload_buffer *buffer,
                                            const struct gpuoffload_layout *layout)
{
    uint32_t last = layout->rank - 1;
    uint64_t reversed[GPUOFFLOAD_MAX_RANK];
    for (uint32_t axis = 0; axis < layout->rank; axis++)
        reversed[axis] = layout->shape[last - axis];
    struct gpuoffload_view memory = gpuoffload_array(buffer, layout->dtype, layout->rank, reversed);
    struct gpuoffload_view view = memory;
    for (uint32_t axis = 0; axis < memory.rank; axis++) {
        view.shape[axis] = memory.shape[last - axis];
        view.strides[axis] = memory.strides[last - axis];
    }
    return view;
}

struct gpuoffload_view gpuoffload_buffer_view(struct gpuoffload_buffer *buffer)
{
    const struct gpuoffload_layout *layout = gpuoffload_buffer_layout(buffer);
    if (!layout)
        return gpuoffload_bytes(buffer, 0, gpuoffload_buffer_size(buffer));
    if (layout->rank > GPUOFFLOAD_MAX_RANK)
        return gpuoffload_vector(buffer, layout->dtype, shape_count(layout->shape, layout->rank));
    if (layout->fortran_order)
        return fortran_array(buffer, layout);
    return gpuoffload_array(buffer, layout->dtype, layout->rank, layout->shape);
}

int gpuoffload_buffer_is_current(struct gpuoffload_buffer *buffer)
{
    if (buffer_check_is_memory(buffer, "the buffer") < 0)
        return -EINVAL;
    WireHandle handle = WIRE(HANDLE__INIT);
    handle.handle = buffer->object.handle;
    struct call call = call_of(WIRE(REQUEST__KIND_IS_CURRENT));
    call.request.is_current = &handle;
    return call_for_number(buffer->object.gpu, &call, 2);
}

int gpuoffload_unpublish(struct gpuoffload *gpu, const char *name)
{
    if (!gpu || !name)
        return report_null(gpu ? "the name" : "the connection");
    WireName message = WIRE(NAME__INIT);
    message.name = name_bytes(name);
    struct call call = call_of(WIRE(REQUEST__KIND_UNPUBLISH));
    call.request.unpublish = &message;
    return call_lock_and_run(gpu, &call);
}
