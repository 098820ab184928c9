#include "daemon/buffer/buffer.h"

#include <assert.h>
#include <inttypes.h>

#include "base/arithmetic.h"
#include "daemon/buffer/arena.h"
#include "daemon/session/client.h"

static void buffer_destroy(struct object *object)
{
    struct buffer *buffer = container_of(object, struct buffer, object);
    assert(buffer->pending_writes == 0 && !buffer->is_accumulating);
    if (buffer->hold)
        object->client->device_bytes -= buffer->size;
    version_leave(&buffer->reader);
    hold_release(buffer->hold);
    portion_give_back(&buffer->pinned);
    for (size_t i = 0; i < BUFFER_FAILED_WRITES; i++)
        failure_put(buffer->failed_writes[i]);
}

static const struct object_type buffer_type = {"buffer", sizeof(struct buffer), buffer_destroy};

struct buffer *buffer_new(struct client *client, uint64_t handle, struct error *error)
{
    struct buffer *buffer = object_new(client, handle, &buffer_type, 1, error);
    if (buffer)
        list_init(&buffer->accumulators);
    return buffer;
}

struct buffer *buffer_find(struct client *client, uint64_t handle, struct error *error)
{
    struct buffer *buffer = object_find(client, handle, &buffer_type, error);
    if (!buffer || buffer->is_ready)
        return buffer;
    error_format(error, -EINVAL, "buffer %" PRIu64 " is not yet allocated, pinned or opened",
                 handle);
    return NULL;
}

void buffer_attach(struct buffer *buffer, struct hold *hold)
{
    buffer->hold = hold;
    buffer->size = hold->block->size;
    buffer->object.client->device_bytes += buffer->size;
    client_use_device(buffer->object.client, hold->block->device);
}

void buffer_shorten(struct buffer *buffer, uint64_t size)
{
    assert(buffer->hold && size <= buffer->size);
    buffer->object.client->device_bytes -= buffer->size - size;
    buffer->size = size;
}

uint64_t buffer_address(const struct buffer *buffer, const struct device *device)
{
    if (buffer->hold) {
        assert(buffer_device(buffer) == device);
        return slab_portion_address(&buffer->hold->block->portion);
    }
    return arena_of_portion(&buffer->pinned)->memory.addresses[device->index] +
           buffer->pinned.offset;
}

int buffer_check_range_written(const struct buffer *buffer, uint64_t low, uint64_t high,
                               struct error *error)
{
    if (greater(low, buffer->unwritten.low) < lesser(high, buffer->unwritten.high))
        return error_set(error, -ECANCELED,
                         "not published, because a write to bytes %" PRIu64 " to %" PRIu64
                         " was cancelled before its end: write them again",
                         buffer->unwritten.low, buffer->unwritten.high);
    return 0;
}

int buffer_check_no_failed_write(struct buffer *buffer, struct error *error)
{
    for (size_t i = 0; i < BUFFER_FAILED_WRITES; i++) {
        struct failure *failure = buffer->failed_writes[i];
        if (!failure || failure->is_acknowledged)
            continue;
        error_format(error, -ECANCELED, "not published, because a write to it did not happen: %s",
                     failure->message);
        if (failure->is_orphaned) {
            buffer->failed_writes[i] = NULL;
            failure_put(failure);
        }
        return -ECANCELED;
    }
    return 0;
}

static void buffer_note_failed_write(struct buffer *buffer, struct failure *failure)
{
    struct failure **slot = NULL;
    for (size_t i = 0; i < BUFFER_FAILED_WRITES; i++) {
        if (buffer->failed_writes[i] == failure)
            return;
        if (!slot && (!buffer->failed_writes[i] || buffer->failed_writes[i]->is_acknowledged))
            slot = &buffer->failed_writes[i];
    }
    if (slot) {
        failure_hold(failure);
    } else {
        slot = &buffer->failed_writes[BUFFER_FAILED_WRITES - 1];
        failure = failure_new(failure->message);
        failure->is_orphaned = true;
    }
    failure_put(*slot);
    *slot = failure;
}

void buffer_end_write(struct buffer *buffer, struct failure *failure)
{
    if (failure)
        buffer_note_failed_write(buffer, failure);
    assert(buffer->pending_writes > 0);
    if (--buffer->pending_writes == 0 && buffer->when_written)
        loop_soon(buffer->when_written);
}
