#include "daemon/name/placement.h"

#include "base/arithmetic.h"

/* An array that outgrows its block gets half as much again, so each row moves only a few times. If
 * that does not fit, it gets a fraction of that spare room, and so on down to none. */
#define GROWTH_DIVISOR 2
#define SPARE_DIVISOR 8
#define LEAST_SPARE_BYTES 4096

static bool placement_advance(struct placement *placement);

static struct proposed_array *placement_array(const struct placement *placement)
{
    return &placement->proposal->arrays[placement->index];
}

static void placement_resume(struct placement *placement)
{
    if (placement_advance(placement))
        placement->done(placement);
}

static void placement_on_memory(struct slab_request *request, int status)
{
    struct placement *placement = container_of(request, struct placement, memory);
    placement->error->code = status;
    placement_resume(placement);
}

static void placement_on_copied(struct byte_copy *copy)
{
    placement_resume(container_of(copy, struct placement, copy));
}

static void placement_lessen_spare(struct placement *placement)
{
    placement->spare = placement->spare > LEAST_SPARE_BYTES ? placement->spare / SPARE_DIVISOR : 0;
}

/* This and the other steps return whether the placement must wait. */
static bool placement_allocate(struct placement *placement)
{
    /* Asking for more than the quota would count as a refusal. */
    uint64_t room = user_room(placement->owner, QUOTA_DEVICE_BYTES);
    while (placement->spare > 0 &&
           portion_size_for(placement->least_size + placement->spare) > room)
        placement_lessen_spare(placement);
    placement->phase = PLACEMENT_ALLOCATING;
    placement->memory = (struct slab_request){.size = placement->least_size + placement->spare,
                                              .error = placement->error,
                                              .done = placement_on_memory};
    int status =
        block_new(placement->device, placement->owner, &placement->memory, &placement->larger);
    placement->error->code = status < 0 ? status : 0;
    return status > 0;
}

static bool placement_copy(struct placement *placement, struct byte_place to,
                           struct byte_place from, uint64_t size)
{
    if (size == 0)
        return false;
    placement->copy.error = placement->error;
    placement->copy.done = placement_on_copied;
    byte_copy_start(&placement->copy, placement->device, placement->owner, to, from, size);
    return true;
}

/* Rows may be written in place only where no reader of an earlier version can see them. */
static bool placement_choose(struct placement *placement)
{
    const struct proposed_array *array = placement_array(placement);
    struct named_array *target = array->target;
    bool is_taken = proposal_takes_buffers(placement->proposal);
    placement->phase = PLACEMENT_MOVING;
    uint64_t room;
    if (named_array_room(target, &room, placement->error) < 0)
        return false;
    /* After a start, an array may have had to do without the room that was reserved for it. */
    bool is_owed_room = is_taken || room <= target->hold->block->size;
    placement->least_size = is_owed_room ? room : target->description.bytes;
    bool is_exposed = !is_taken && target->size > array->offset;
    if (placement->least_size <= target->hold->block->size && !is_exposed)
        return false;
    uint64_t growth = greater(placement->least_size / GROWTH_DIVISOR, LEAST_SPARE_BYTES);
    placement->spare = is_taken ? 0 : greater(growth, room - placement->least_size);
    return placement_allocate(placement);
}

static bool placement_move(struct placement *placement)
{
    const struct proposed_array *array = placement_array(placement);
    bool is_taken = proposal_takes_buffers(placement->proposal);
    placement->phase = PLACEMENT_MOVING;
    return placement_copy(placement, byte_place_in(placement->larger->block, 0),
                          byte_place_in(array->target->hold->block, 0),
                          is_taken ? array->description.bytes : array->offset);
}

static bool placement_add_rows(struct placement *placement)
{
    const struct proposed_array *array = placement_array(placement);
    struct named_array *target = array->target;
    const struct buffer *buffer = array->buffer;
    placement->phase = PLACEMENT_ADDING;
    if (placement->larger) {
        hold_release(target->hold);
        target->hold = placement->larger;
        placement->larger = NULL;
    }
    bool is_taken = proposal_takes_buffers(placement->proposal);
    target->size = is_taken && !target->reserved_rows ? buffer->size : target->description.bytes;
    if (is_taken)
        return false;
    struct byte_place rows = {buffer_address(buffer, placement->device)};
    if (!buffer->hold)
        rows.host = buffer_address(buffer, placement->device->devices->cpu);
    return placement_copy(placement, byte_place_in(target->hold->block, array->offset), rows,
                          array->description.bytes);
}

static bool placement_step(struct placement *placement)
{
    switch (placement->phase) {
    case PLACEMENT_CHOOSING:
        return placement_choose(placement);
    case PLACEMENT_ALLOCATING:
        return placement_move(placement);
    case PLACEMENT_MOVING:
        return placement_add_rows(placement);
    default:
        placement->phase = PLACEMENT_CHOOSING;
        placement->index++;
        return false;
    }
}

/* Gives up a block after a failure, and returns whether a smaller one is worth trying. */
static bool placement_back_off(struct placement *placement)
{
    hold_release(placement->larger);
    placement->larger = NULL;
    if (placement->phase != PLACEMENT_ALLOCATING || placement->is_cancelled)
        return false;
    if (placement->spare == 0) {
        if (!proposal_takes_buffers(placement->proposal))
            error_prefix(placement->error,
                         "the array has outgrown its room, and cannot move (publish it with rows "
                         "reserved)");
        return false;
    }
    placement_lessen_spare(placement);
    return true;
}

static bool placement_advance(struct placement *placement)
{
    for (bool waits = false; !waits;) {
        if (placement->index == placement->proposal->count)
            return true;
        if (placement->is_cancelled)
            error_format(placement->error, -ECANCELED, "cancelled");
        if (placement->error->code == 0) {
            waits = placement_step(placement);
        } else if (placement_back_off(placement)) {
            waits = placement_allocate(placement);
        } else {
            description_blame(&placement_array(placement)->description, placement->error);
            return true;
        }
    }
    return false;
}

bool placement_start(struct placement *placement)
{
    return placement_advance(placement);
}

void placement_cancel(struct placement *placement)
{
    placement->is_cancelled = true;
    byte_copy_cancel(&placement->copy);
}
