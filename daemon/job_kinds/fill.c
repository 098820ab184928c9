#include "daemon/job_kinds/fill.h"

#include <inttypes.h>

#include "daemon/job_kinds/kind.h"

static int fill_prepare(struct work *work, const ProtobufCMessage *message, struct error *error)
{
    const WireFill *fill = (const WireFill *)message;
    struct view destination;
    if (work_add_destination(work, &destination, fill->destination, "destination", error) < 0)
        return error->code;
    uint32_t size = dtype_size(destination.dtype);
    if (size < 8 && fill->value >> 8 * size)
        return error_set(error, -EINVAL, "the value %#" PRIx64 " has more bits than %s",
                         fill->value, dtype_name(destination.dtype));
    work->job.fill.value = fill->value;
    work_lay_out_elements(work, &destination, NULL);
    return 0;
}

const struct job_kind_handlers fill_handlers = {.prepare = fill_prepare};

void fill_prepare_clearing(struct work *work, struct buffer *buffer)
{
    work_init(work, buffer->object.client, buffer_device(buffer), JOB_FILL);
    struct view words = {.buffer = buffer, .dtype = DTYPE_UINT64};
    /* Whole words fit, because a portion of a pool is rounded up further than that. */
    view_flatten(&words, size_round_up(buffer->size, 8) / 8);
    work->job.fill.value = 0;
    work_lay_out_elements(work, &words, NULL);
}
