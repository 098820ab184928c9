#include "client/ctl/session/staging.h"

#include <errno.h>

#include "client/ctl/terminal/report.h"

/* A piece is long enough to hide a round trip, and short enough to pin quickly and stay in the
 * cache. */
#define PIECE_BYTES (4u << 20)

void staging_open(struct staging *staging, struct session *session, size_t width, uint64_t count)
{
    *staging = (struct staging){.capacity = GPUOFFLOAD_TILE_LENGTH, .width = width};
    while (staging->capacity < count && 2 * staging->capacity * width <= PIECE_BYTES)
        staging->capacity *= 2;
    for (;; staging->capacity /= 2) {
        int status = session_try_buffer(session, GPUOFFLOAD_HOST, 2 * staging->capacity * width,
                                        &staging->buffer);
        if (status >= 0)
            return;
        if ((status != -EDQUOT && status != -ENOMEM) || staging->capacity == GPUOFFLOAD_TILE_LENGTH)
            fail("cannot allocate pinned memory to stream through: %s", gpuoffload_error());
    }
}

void staging_close(struct staging *staging)
{
    gpuoffload_buffer_free(staging->buffer);
}

struct gpuoffload_view staging_view(const struct staging *staging, uint64_t piece,
                                    enum gpuoffload_dtype dtype, uint64_t count)
{
    struct gpuoffload_view view = gpuoffload_vector(staging->buffer, dtype, count);
    view.offset = piece % 2 * staging->capacity * staging->width;
    return view;
}

void *view_data(struct gpuoffload_view view)
{
    return (char *)gpuoffload_buffer_data(view.buffer) + view.offset;
}

struct gpuoffload_operation *copy_start(struct session *session, struct gpuoffload_view destination,
                                        struct gpuoffload_view source)
{
    struct gpuoffload_operation *operation;
    struct gpuoffload_submit submit = {.size = sizeof submit, .operation = &operation};
    check(gpuoffload_copy(session->stream, destination, source, &submit));
    return operation;
}

void operation_finish(struct gpuoffload_operation *operation)
{
    if (operation)
        check(gpuoffload_operation_wait(operation, GPUOFFLOAD_FOREVER));
    gpuoffload_operation_free(operation);
}
