/* Streams and events. An event is a place in a stream: the clock of its latest record. */
#include "base/clock.h"
#include "tests/sim/driver/queue.h"

/* From 12.8 on, cuda.h redirects this name to a symbol that older drivers lack. */
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);
#endif

struct event {
    struct object object;
    bool timed;
    struct stream *stream; /* NULL until it is recorded */
    uint64_t clock, reached_ns;
};

struct record {
    struct operation operation;
    struct event *event;
};

static struct stream *stream_get(CUstream handle)
{
    if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD)
        sim_abort("%s: the NULL stream synchronises with others", driver.call);
    return object_get(handle, OBJECT_STREAM);
}

struct stream *stream_for_work(CUstream handle)
{
    struct stream *stream = stream_get(handle);
    if (stream->object.device != device_current())
        sim_abort("%s: the stream belongs to another context", driver.call);
    return stream;
}

static CUresult stream_create(CUstream *handle, unsigned flags, int priority)
{
    if (!handle || flags & ~CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    if (!flags)
        sim_abort("%s: a blocking stream synchronises with the NULL stream", driver.call);
    if (trigger_fires(&settings.out_of_memory))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct stream *stream = object_create(OBJECT_STREAM, device_current(), sizeof *stream);
    stream->has_priority = priority < 0;
    *handle = (CUstream)stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *handle, unsigned flags)
{
    DRIVER_ENTER(NEED_CONTEXT);
    return stream_create(handle, flags, 0);
}

CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority)
{
    DRIVER_ENTER(NEED_CONTEXT);
    return stream_create(handle, flags, priority);
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    DRIVER_ENTER(NEED_CONTEXT);
    if (least)
        *least = 0;
    if (greatest)
        *greatest = -1;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream handle)
{
    DRIVER_ENTER(NEED_CONTEXT);
    object_destroy(&stream_get(handle)->object);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle)
{
    DRIVER_ENTER(NEED_CONTEXT);
    struct stream *stream = stream_get(handle);
    return queue_observe(stream, stream->issued, false);
}

CUresult cuStreamSynchronize(CUstream handle)
{
    DRIVER_ENTER(NEED_CONTEXT);
    struct stream *stream = stream_get(handle);
    return queue_observe(stream, stream->issued, true);
}

CUresult cuEventCreate(CUevent *handle, unsigned flags)
{
    DRIVER_ENTER(NEED_CONTEXT);
    if (!handle || flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING))
        return CUDA_ERROR_INVALID_VALUE;
    if (trigger_fires(&settings.out_of_memory))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct event *event = object_create(OBJECT_EVENT, device_current(), sizeof *event);
    event->timed = !(flags & CU_EVENT_DISABLE_TIMING);
    *handle = (CUevent)event;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent handle)
{
    DRIVER_ENTER(NEED_CONTEXT);
    object_destroy(object_get(handle, OBJECT_EVENT));
    return CUDA_SUCCESS;
}

static CUresult record_run(struct operation *operation)
{
    struct event *event = container_of(operation, struct record, operation)->event;
    pthread_mutex_lock(&driver.lock);
    if (event->clock == operation->issued)
        event->reached_ns = clock_now_ns();
    pthread_mutex_unlock(&driver.lock);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle)
{
    DRIVER_ENTER(NEED_CONTEXT);
    struct stream *stream = stream_get(stream_handle);
    CUresult result = queue_wait_for_room(stream);
    if (result)
        return result;
    struct event *event = object_get(handle, OBJECT_EVENT);
    if (event->object.device != stream->object.device)
        return CUDA_ERROR_INVALID_HANDLE;
    struct record *record = sim_allocate(sizeof *record);
    *record = (struct record){{record_run}, event};
    queue_submit(stream, &record->operation);
    event->stream = stream;
    event->clock = stream->issued;
    return CUDA_SUCCESS;
}

static CUresult event_observe(CUevent handle, bool wait)
{
    const struct event *event = object_get(handle, OBJECT_EVENT);
    if (!event->stream)
        sim_abort("%s: the event was never recorded, so it would count as complete", driver.call);
    return queue_observe(event->stream, event->clock, wait);
}

CUresult cuEventQuery(CUevent handle)
{
    DRIVER_ENTER(NEED_CONTEXT);
    return event_observe(handle, false);
}

CUresult cuEventSynchronize(CUevent handle)
{
    DRIVER_ENTER(NEED_CONTEXT);
    return event_observe(handle, true);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    DRIVER_ENTER(NEED_CONTEXT);
    const struct event *from = object_get(start, OBJECT_EVENT), *to = object_get(end, OBJECT_EVENT);
    if (!milliseconds)
        return CUDA_ERROR_INVALID_VALUE;
    if (!from->timed || !to->timed || !from->stream || !to->stream ||
        from->object.device != to->object.device)
        return CUDA_ERROR_INVALID_HANDLE;
    if (from->stream->completed < from->clock || to->stream->completed < to->clock)
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)((int64_t)to->reached_ns - (int64_t)from->reached_ns) / 1e6F;
    return CUDA_SUCCESS;
}
