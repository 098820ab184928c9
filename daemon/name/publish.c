#include "daemon/name/publish.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/check/view.h"
#include "daemon/name/open.h"
#include "daemon/session/client.h"

struct publication {
    struct names *names;
    struct pending pending;
    struct buffer *buffer;
    struct name_path path;
    struct array_description description;
    struct call written;
    bool is_cancelled;
};

static int description_take_layout(struct array_description *description, const WireLayout *layout,
                                   uint64_t buffer_size, struct error *error)
{
    if (!layout)
        return error_set(error, -EINVAL, "it is missing");
    if (dtype_check(layout->dtype, error) < 0)
        return error->code;
    if (view_check_rank(layout->n_shape, 0, WIRE_MAX_NAMED_RANK, error) < 0)
        return -EINVAL;
    uint64_t bytes = dtype_size(layout->dtype);
    bool empty = false;
    for (size_t axis = 0; axis < layout->n_shape; axis++) {
        uint64_t length = description->shape[axis] = layout->shape[axis];
        empty = empty || length == 0;
        if (__builtin_mul_overflow(bytes, length ? length : 1, &bytes) || bytes > MAX_ELEMENTS)
            return error_set(error, -EINVAL, "its shape is more than 2^62 bytes");
    }
    if (!empty && bytes > buffer_size)
        return error_set(error, -EINVAL, "it needs %" PRIu64 " bytes, and the buffer has %" PRIu64,
                         bytes, buffer_size);
    description->dtype = layout->dtype;
    description->rank = (uint32_t)layout->n_shape;
    description->fortran_order = layout->fortran_order;
    return 0;
}

static int publication_check(struct publication *publication, struct client *client,
                             const WirePublish *publish, struct error *error)
{
    struct buffer *buffer = publication->buffer = buffer_find(client, publish->buffer, error);
    if (!buffer || name_path_parse(&publication->path, publish->name, error) < 0 ||
        name_check_change(publication->names, &publication->path, client, error) < 0)
        return error->code;
    if (!buffer->hold)
        return error_set(error, -EINVAL,
                         "only a device buffer can be published, not a host buffer");
    if (buffer->is_read_only)
        return error_set(error, -EACCES, "the buffer has been published already");
    if ((unsigned)publish->access > WIRE(ACCESS__ACCESS_EVERYONE))
        return error_set(error, -EOPNOTSUPP, "access %d is unsupported", publish->access);
    publication->description.access = publish->access;
    publication->description.group = publish->group;
    if (description_take_layout(&publication->description, publish->layout, buffer->size, error) ==
        0)
        return 0;
    error_prefix(error, "layout");
    return error->code;
}

static void publication_finish(struct call *call)
{
    struct publication *publication = container_of(call, struct publication, written);
    struct buffer *buffer = publication->buffer;
    const struct name *name = NULL;
    struct error error = {0};
    if (publication->is_cancelled)
        error_format(&error, -ECANCELED, "cancelled");
    else if (buffer_check_fully_written(buffer, &error) == 0)
        name = name_set(publication->names, &publication->path, publication->pending.client,
                        buffer->hold->block, &publication->description, &error);
    if (name)
        name_waiters_wake(publication->names, name);
    buffer->is_read_only = name != NULL;
    buffer->when_written = NULL;
    object_put(&buffer->object);
    pending_finish(&publication->pending, &error, NULL);
    free(publication);
}

static void publication_cancel(struct pending *pending)
{
    struct publication *publication = container_of(pending, struct publication, pending);
    publication->is_cancelled = true;
    loop_soon(&publication->written);
}

int name_handle_publish(struct names *names, struct client *client, const WireRequest *request,
                        struct error *error)
{
    struct publication *publication = calloc(1, sizeof *publication);
    if (!publication)
        return error_no_memory(error);
    publication->names = names;
    if (publication_check(publication, client, request->publish, error) < 0 ||
        pending_start(&publication->pending, client, request->id, 1, error) < 0) {
        free(publication);
        return error->code;
    }
    struct buffer *buffer = publication->buffer;
    publication->pending.cancel = publication_cancel;
    object_hold(&buffer->object);
    buffer->is_read_only = true;
    buffer->when_written = &publication->written;
    call_init(&publication->written, publication_finish);
    if (buffer->pending_writes == 0)
        publication_finish(&publication->written);
    return 0;
}
