#include "daemon/check/work.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/buffer/arena.h"
#include "daemon/check/overlap.h"
#include "daemon/session/client.h"

void work_init(struct work *work, struct client *client, struct device *device, enum job_kind kind)
{
    /* Clearing stops short of the union's large tail, which is half of the struct and which most
     * jobs never use. */
    memset(work, 0, offsetof(struct work, job.reduce.outputs));
    work->client = client;
    work->device = device;
    work->may_run_inline = true;
    work->job.kind = kind;
    work->job.rows = (struct shape){1, {1, 1, 1, 1}, 1};
}

void work_release(struct work *work)
{
    for (uint32_t i = 0; i < work->buffer_count; i++)
        object_put(&work->buffers[i]->object);
    work->buffer_count = work->written_count = 0;
    if (work->program) {
        free(work->program);
        charge_release(&work->program_charge);
    }
    work->job.program = work->program = NULL;
    free(work->details);
    work->details = NULL;
}

void *work_new_details(struct work *work, size_t size, struct error *error)
{
    work->details = calloc(1, size);
    if (!work->details)
        error_no_memory(error);
    return work->details;
}

static bool work_updates_host_memory(const struct work *work)
{
    return job_updates_in_place(&work->job) && work->written_count > 0 &&
           !buffer_device(work->buffers[0]);
}

void work_begin_writes(const struct work *work)
{
    if (work_updates_host_memory(work))
        work->client->host_update_count++;
    for (uint32_t i = 0; i < work->written_count; i++)
        work->buffers[i]->pending_writes++;
}

/* An update in place is never left half done, and it cannot mend what was. A publication that is
 * waiting already counts on a write even if that has not started. */
__attribute__((cold, noinline)) static void work_note_unwritten(const struct work *work,
                                                                uint32_t index, enum work_end end,
                                                                const struct failure *failure)
{
    struct buffer *buffer = work->buffers[index];
    bool is_update = job_updates_in_place(&work->job);
    bool is_awaited = end >= WORK_CANCELLED_UNSTARTED && buffer->when_written && !failure;
    if (end == WORK_DONE && buffer->unwritten.size > 0 && !is_update && !work->is_empty)
        unwritten_remove(&buffer->unwritten, &work->written[index]);
    else if ((end == WORK_CANCELLED_HALFWAY && !is_update) || is_awaited)
        unwritten_add(&buffer->unwritten, &work->written[index]);
}

void work_end_writes(const struct work *work, enum work_end end, struct failure *failure)
{
    if (work_updates_host_memory(work))
        work->client->host_update_count--;
    for (uint32_t i = 0; i < work->written_count; i++) {
        if (end != WORK_DONE || work->buffers[i]->unwritten.size > 0)
            work_note_unwritten(work, i, end, failure);
        buffer_end_write(work->buffers[i], failure);
    }
}

int work_check_writable(const struct work *work, struct error *error)
{
    for (uint32_t i = 0; i < work->written_count; i++)
        if (work->buffers[i]->is_read_only)
            return error_set(error, -EACCES,
                             "the destination has been published, and is read-only");
    return 0;
}

static int work_check_device(const struct work *work, const struct view *view, struct error *error)
{
    const struct device *device = buffer_device(view->buffer);
    if (!device || device == work->device)
        return 0;
    return error_set(error, -EXDEV,
                     "the %s is on device %u (%s) but the stream is on device %u (%s); data "
                     "crosses devices through host buffers",
                     view->role, device->index, device->info->name, work->device->index,
                     work->device->info->name);
}

int work_add_source(struct work *work, struct view *view, const WireView *wire, const char *role,
                    struct error *error)
{
    int status = view_check(view, work->client, wire, role, error);
    struct buffer *buffer = view->buffer;
    if (!buffer)
        return status;
    assert(work->buffer_count < WORK_MAX_BUFFERS);
    object_hold(&buffer->object);
    work->buffers[work->buffer_count++] = buffer;
    if (!buffer->hold && !arena_of_portion(&buffer->pinned)->memory.is_sealed)
        work->may_run_inline = false;
    return status < 0 ? status : work_check_device(work, view, error);
}

static struct byte_range view_range(const struct view *view)
{
    return (struct byte_range){view->low, view->high, view->count * dtype_size(view->dtype)};
}

int work_add_destination(struct work *work, struct view *view, const WireView *wire,
                         const char *role, struct error *error)
{
    if (!wire)
        return error_set(error, -EINVAL, "the %s is missing", role);
    int status = work_add_source(work, view, wire, role, error);
    /* It counts even if it was refused, because the buffer then misses a write. */
    assert(work->buffer_count <= WORK_MAX_DESTINATIONS);
    if (work->written_count < work->buffer_count)
        work->written[work->written_count] = status < 0 ? (struct byte_range){0} : view_range(view);
    work->written_count = work->buffer_count;
    if (status < 0 || work_check_writable(work, error) < 0)
        return error->code;
    if (view_may_overlap_itself(view))
        return error_set(error, -EINVAL, "the %s overlaps itself: its strides are too small for %s",
                         role, shape_describe(view->shape, view->rank).text);
    return 0;
}

int work_check_apart(const struct view *destination, const struct view *other, struct error *error)
{
    if (!other->buffer || !views_may_overlap(destination, other))
        return 0;
    return error_set(error, -EINVAL,
                     "the %s (bytes %" PRIu64 " to %" PRIu64 ") overlaps the %s (bytes %" PRIu64
                     " to %" PRIu64 ")",
                     destination->role, destination->low, destination->high, other->role,
                     other->low, other->high);
}

void work_bind(const struct work *work, struct operand *operand, const struct view *view)
{
    if (!view->buffer)
        return;
    assert(view->low <= view->high && view->high <= size_round_up(view->buffer->size, 8));
    operand->dtype = view->dtype;
    operand->address = buffer_address(view->buffer, work->device) + view->offset;
    if (!view->buffer->hold)
        operand->host = buffer_address(view->buffer, work->device->devices->cpu) + view->offset;
}

static bool shape_can_join(const struct shape *shape, uint32_t axis, const struct stride_map *maps,
                           size_t map_count)
{
    if (shape->rank == 0)
        return false;
    uint32_t last = shape->rank - 1;
    for (size_t i = 0; i < map_count; i++)
        if ((uint64_t)maps[i].by_axis[axis] !=
            (uint64_t)maps[i].in_job[last] * shape->extents[last])
            return false;
    return true;
}

void shape_build(struct shape *shape, const uint64_t *lengths, const uint32_t *axes, uint32_t count,
                 const struct stride_map *maps, size_t map_count)
{
    *shape = (struct shape){1, {1, 1, 1, 1}, 0};
    for (uint32_t i = 0; i < count; i++)
        shape->count *= lengths[axes[i]];
    for (uint32_t i = 0; i < count && shape->count > 0; i++) {
        uint32_t axis = axes[i];
        if (lengths[axis] == 1)
            continue;
        if (!shape_can_join(shape, axis, maps, map_count)) {
            for (size_t map = 0; map < map_count; map++)
                maps[map].in_job[shape->rank] = maps[map].by_axis[axis];
            shape->rank++;
        }
        shape->extents[shape->rank - 1] *= lengths[axis];
    }
    if (shape->rank == 0) {
        shape->rank = 1;
        shape->extents[0] = shape->count;
    }
}

void work_lay_out_elements(struct work *work, const struct view *destination,
                           const struct view *source)
{
    struct job *job = &work->job;
    uint32_t axes[MAX_RANK];
    strides_order_axes(destination->strides, destination->rank, axes);
    struct stride_map maps[] = {{destination->strides, job->destination.strides},
                                {source ? source->strides : NULL, job->source.strides}};
    shape_build(&job->walk, destination->shape, axes, destination->rank, maps, source ? 2 : 1);
    work_bind(work, &job->destination, destination);
    if (source)
        work_bind(work, &job->source, source);
    if (job->walk.count == 1) {
        job->destination.strides[0] = dtype_size(destination->dtype);
        job->source.strides[0] = source ? dtype_size(source->dtype) : 0;
    }
    work->written[0] = view_range(destination); /* A copy may fill only its front. */
    work->is_empty = job->walk.count == 0;
    work->bytes = job->walk.count * dtype_size(destination->dtype);
}
