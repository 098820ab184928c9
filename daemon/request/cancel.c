#include "daemon/request/cancel.h"

#include <inttypes.h>

#include "daemon/session/client.h"
#include "daemon/stream/stream.h"

/* The window bounds the search. */
static void request_cancel(struct client *client, uint64_t id)
{
    list_for_each(link, &client->pending) {
        struct pending *pending = container_of(link, struct pending, link);
        if (pending->id == id) {
            pending_cancel(pending);
            return;
        }
    }
}

int cancel_handle(struct client *client, const WireRequest *request, struct error *error)
{
    const WireCancel *cancel = request->cancel;
    if (cancel->stream != 0)
        stream_abandon(client, cancel->stream, cancel->request);
    else if (cancel->request != 0)
        request_cancel(client, cancel->request);
    else
        return error_set(error, -EINVAL, "there is neither a request nor a stream to cancel");
    reply_send(client, request->id, NULL);
    return 0;
}

int unwritten_handle(struct client *client, const WireRequest *request, struct error *error)
{
    const WireUnwritten *wire = request->unwritten;
    struct buffer *buffer = buffer_find(client, wire->buffer, error);
    if (!buffer)
        return error->code;
    if (wire->offset > buffer->size || wire->size > buffer->size - wire->offset)
        return error_set(error, -EINVAL,
                         "%" PRIu64 " bytes at offset %" PRIu64 " do not fit a buffer of %" PRIu64,
                         wire->size, wire->offset, buffer->size);
    struct byte_range range = {wire->offset, wire->offset + wire->size, wire->size};
    if (!wire->is_question)
        unwritten_add(&buffer->unwritten, &range);
    else if (buffer_check_no_failed_write(buffer, error) < 0 ||
             buffer_check_range_written(buffer, range.low, range.high, error) < 0)
        return error->code;
    reply_send(client, request->id, NULL);
    return 0;
}
