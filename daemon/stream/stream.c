#include "daemon/stream/stream.h"

#include <alloca.h>
#include <assert.h>

#include "base/clock.h"
#include "daemon/session/client.h"

static void operation_reply_timed(struct operation *operation, const WireReply *reply,
                                  uint64_t now_ns)
{
    WireReply timed = reply ? *reply : (WireReply)WIRE(REPLY__INIT);
    WireTiming timing = WIRE(TIMING__INIT);
    timing.queued_ns = operation->started_ns - operation->received_ns;
    timing.device_ns = operation->device_ns;
    timing.finished_ns = now_ns;
    timed.timing = &timing;
    pending_finish(&operation->pending, &operation->error, &timed);
}

void operation_reply(struct operation *operation, WireReply *reply)
{
    uint64_t now = loop_clock_read();
    statistics_count(operation->statistic, operation->error.code, now - operation->received_ns);
    WireReply warned;
    if (operation->warnings && operation->error.code == 0) {
        warned = reply ? *reply : (WireReply)WIRE(REPLY__INIT);
        warned.warnings = operation->warnings;
        reply = &warned;
    }
    if (operation_is_timed(operation))
        operation_reply_timed(operation, reply, now);
    else
        pending_finish(&operation->pending, &operation->error, reply);
}

/* Returns the failure that an operation's error leaves on its stream, or NULL. */
static struct failure *operation_new_failure(const struct operation *operation)
{
    if (operation->error.code == 0 ||
        operation->flags & WIRE(REQUEST_FLAG__REQUEST_FLAG_SELF_ACKNOWLEDGING))
        return NULL;
    struct failure *failure =
        failure_new(operation->cause ? operation->cause->message : operation->error.message);
    failure->request = operation->pending.id;
    return failure;
}

static struct operation *stream_first(const struct stream *stream)
{
    if (list_is_empty(&stream->queue))
        return NULL;
    return container_of(stream->queue.next, struct operation, link);
}

static struct operation *stream_last(const struct stream *stream)
{
    if (list_is_empty(&stream->queue))
        return NULL;
    return container_of(stream->queue.previous, struct operation, link);
}

struct operation *operation_sound_successor(const struct operation *operation)
{
    if (operation->link.next == &operation->stream->queue || operation->then_fail)
        return NULL;
    struct operation *next = container_of(operation->link.next, struct operation, link);
    return next->error.code == 0 && !next->is_cancelled ? next : NULL;
}

/* Takes over `failure`, and stores it unless the slot has an earlier one. */
static void failure_set_first(struct failure **slot, struct failure *failure)
{
    if (*slot)
        failure_put(failure);
    else
        *slot = failure;
}

static void stream_finish_first(struct stream *stream)
{
    assert(!list_is_empty(&stream->queue));
    struct operation *operation = container_of(list_pop(&stream->queue), struct operation, link);
    if (!stream->failure)
        stream->failure = operation_new_failure(operation);
    operation->type->finish(operation, stream->failure);
    /* A stream that has failed empties at once. So an acknowledgement that arrived while operations
     * were queued can only be of a refusal. It must not clear a later failure of those operations,
     * which the client had not yet seen. */
    if (operation->then_acknowledge && stream->failure && stream->failure->is_refusal)
        failure_acknowledge(&stream->failure);
    failure_set_first(&stream->failure, operation->then_fail);
    free_list_give(operation->type->spares, operation);
}

/* Runs operations until one has to wait. A stream holds a reference to itself while it has
 * operations, and this drops it when the last has ended. */
static void stream_advance(struct stream *stream)
{
    for (struct operation *operation; (operation = stream_first(stream));) {
        if (operation_is_timed(operation))
            operation->started_ns = clock_now_ns();
        assert(!stream->failure || !run_has_sent_early(&stream->run));
        if (stream->failure)
            error_format(&operation->error, -ECANCELED, "cancelled after an earlier failure: %s",
                         stream->failure->message);
        else if (operation->is_cancelled && !run_has_sent_early(&stream->run))
            error_format(&operation->error, -ECANCELED, "cancelled before it started");
        if (operation->error.code == 0 && !operation->type->start(operation))
            return;
        stream_finish_first(stream);
    }
    object_put(&stream->object);
}

void stream_resume(struct stream *stream)
{
    stream_finish_first(stream);
    stream_advance(stream);
}

static void stream_destroy(struct object *object)
{
    struct stream *stream = container_of(object, struct stream, object);
    struct failure *failure = stream->failure;
    assert(list_is_empty(&stream->queue));
    if (failure)
        failure->is_orphaned = true;
    failure_put(failure);
}

static const struct object_type stream_type = {"stream", sizeof(struct stream), stream_destroy};

int stream_handle_new(struct client *client, const WireRequest *request, struct error *error)
{
    struct device *device =
        device_find(client->clients->devices, request->new_stream->device, error);
    struct stream *stream =
        device ? object_new(client, request->new_stream->handle, &stream_type, 1, error) : NULL;
    if (!stream)
        return error->code;
    stream->handle = stream->object.handle;
    stream->device = device;
    stream->run.client = client;
    list_init(&stream->queue);
    reply_send(client, request->id, NULL);
    return 0;
}

int stream_handle_acknowledge(struct client *client, const WireRequest *request,
                              struct error *error)
{
    struct stream *stream = object_find(client, request->stream, &stream_type, error);
    if (!stream)
        return error->code;
    struct operation *last = stream_last(stream);
    if (last)
        last->then_acknowledge = true;
    failure_acknowledge(last ? &last->then_fail : &stream->failure);
    reply_send(client, request->id, NULL);
    return 0;
}

static void operation_cancel(struct pending *pending)
{
    struct operation *operation = container_of(pending, struct operation, pending);
    if (operation->is_cancelled)
        return;
    operation->is_cancelled = true;
    if (operation->type->cancel)
        operation->type->cancel(operation, operation == stream_first(operation->stream));
}

static void failure_acknowledge_from(struct failure **failure, uint64_t first_id)
{
    if (*failure && (*failure)->request >= first_id)
        failure_acknowledge(failure);
}

/* The newest goes first, so that stopping one job does not let the next begin. A released stream
 * has no handle, and is found through its operations. */
void stream_abandon(struct client *client, uint64_t handle, uint64_t first_id)
{
    for (struct list *link = client->pending.previous; link != &client->pending;
         link = link->previous) {
        struct pending *pending = container_of(link, struct pending, link);
        if (pending->cancel != operation_cancel)
            continue;
        struct operation *operation = container_of(pending, struct operation, pending);
        if (operation->stream->handle != handle)
            continue;
        failure_acknowledge_from(&operation->then_fail, first_id);
        if (pending->id >= first_id) {
            operation->flags |= WIRE(REQUEST_FLAG__REQUEST_FLAG_SELF_ACKNOWLEDGING);
            operation_cancel(pending);
        }
    }
    struct error ignored;
    struct stream *stream = object_find(client, handle, &stream_type, &ignored);
    if (stream)
        failure_acknowledge_from(&stream->failure, first_id);
}

static inline void operation_prepare(struct operation *operation, struct stream *stream,
                                     const WireRequest *request, const struct operation_type *type,
                                     uint64_t now_ns)
{
    memset(operation, 0, offsetof(struct operation, error.message));
    operation->type = type;
    operation->stream = stream;
    operation->pending = (struct pending){stream->object.client, request->id};
    operation->flags = request->flags;
    operation->received_ns = now_ns;
    if (type->prepare)
        operation->error.code = type->prepare(operation, request);
}

/* An operation that cannot be queued fails at once, but its failure takes effect at the place in
 * the queue that it would have had. */
__attribute__((cold)) static void operation_refuse(struct operation *operation,
                                                   const struct error *reason)
{
    struct stream *stream = operation->stream;
    struct operation *last = stream_last(stream);
    struct failure **slot = last ? &last->then_fail : &stream->failure;
    operation->error = *reason;
    struct failure *failure = operation_new_failure(operation);
    if (failure) {
        failure->is_refusal = true;
        failure_set_first(slot, failure);
    }
    operation->type->finish(operation, failure ? *slot : NULL);
}

/* Even with no memory, the operation is prepared, so that its destinations are known to miss a
 * write. It is over before this returns, so it can live on the stack. */
__attribute__((cold, noinline)) static void
operation_refuse_for_memory(struct stream *stream, const WireRequest *request,
                            const struct operation_type *type, uint64_t now_ns)
{
    struct error reason;
    struct operation *operation = alloca(type->size);
    operation_prepare(operation, stream, request, type, now_ns);
    error_no_memory(&reason);
    operation_refuse(operation, &reason);
}

static void placeholder_finish(struct operation *operation, struct failure *failure)
{
    (void)failure;
    operation_reply(operation, NULL);
}

static struct free_list spare_placeholders;

/* Holds the place of a refused request that is no operation. It has failed, so it never starts. */
static const struct operation_type placeholder_type = {
    sizeof(struct operation), &spare_placeholders, .finish = placeholder_finish};

int stream_submit(struct client *client, const WireRequest *request,
                  const struct operation_type *type, const struct error *refusal, uint64_t now_ns,
                  struct error *error)
{
    assert(type || refusal);
    type = type ? type : &placeholder_type;
    struct stream *stream = object_find(client, request->stream, &stream_type, error);
    if (!stream)
        return error->code;
    struct operation *operation = free_list_take(type->spares, type->size);
    if (!operation) {
        operation_refuse_for_memory(stream, request, type, now_ns);
        return 0;
    }
    operation_prepare(operation, stream, request, type, now_ns);
    if (refusal)
        operation->error = *refusal;
    if (pending_start(&operation->pending, client, request->id, 1, error) < 0) {
        operation_refuse(operation, error);
        free_list_give(type->spares, operation);
        return 0;
    }
    operation->pending.cancel = operation_cancel;
    struct operation *first = stream_first(stream);
    list_append(&stream->queue, &operation->link);
    if (!first) {
        object_hold(&stream->object);
        stream_advance(stream);
    } else if (first->type->look_ahead) {
        first->type->look_ahead(first);
    }
    return 0;
}
