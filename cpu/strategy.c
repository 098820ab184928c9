#include "cpu/strategy.h"

/* Far below EXACT_MAX_ADDITIONS, so that an exact sum needs no carry within a slice. */
#define MAX_SLICE_WORK (UINT64_C(1) << 24)

/* The bytes from the first element to the highest. */
static uint64_t shape_reach(const struct shape *shape, const int64_t *strides)
{
    uint64_t reach = 0;
    for (uint32_t i = 0; i < shape->rank; i++)
        reach += strides[i] > 0 ? (shape->extents[i] - 1) * (uint64_t)strides[i] : 0;
    return reach;
}

void reader_describe(struct reader *reader, const struct job *job, const struct operand *operand)
{
    reader->shape = (struct shape){job->walk.extents[0], {job->walk.extents[0], 1, 1, 1}, 1};
    memset(reader->strides, 0, sizeof reader->strides);
    reader->strides[0] = operand->strides[0];
    for (uint32_t axis = 1; axis < job->walk.rank; axis++)
        reader_append_axis(reader, job->walk.extents[axis], operand->strides[axis]);
    reader->dtype = operand->dtype;
    reader->end =
        operand->address + shape_reach(&job->walk, operand->strides) + dtype_size(operand->dtype);
    if (!job->offsets.dtype)
        reader->end += shape_reach(&job->rows, operand->row_strides);
}

void reader_append_axis(struct reader *reader, uint64_t extent, int64_t stride)
{
    struct shape *shape = &reader->shape;
    uint32_t last = shape->rank - 1;
    shape->count *= extent;
    if (shape->extents[last] == 1) {
        reader->strides[last] = stride;
        shape->extents[last] = extent;
    } else if (extent == 1 ||
               (uint64_t)reader->strides[last] * shape->extents[last] == (uint64_t)stride) {
        shape->extents[last] *= extent;
    } else {
        reader->strides[shape->rank] = stride;
        shape->extents[shape->rank++] = extent;
    }
}

/* The memory that one more place brings into the cache. */
static uint64_t operand_traffic(const struct cpu_strategy *strategy, const struct operand *operand)
{
    if (!operand->dtype)
        return 0;
    uint64_t stride = stride_distance(operand->strides[0]);
    if (strategy->traversal == TRAVERSAL_COLUMNS)
        stride = lesser(stride, stride_distance(operand->row_strides[0]));
    return greater(lesser(stride, LINE_BYTES), dtype_size(operand->dtype));
}

uint64_t strategy_place_bytes(const struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    uint64_t bytes =
        operand_traffic(strategy, &job->source) + operand_traffic(strategy, &job->second) +
        operand_traffic(strategy, &job->mask) + operand_traffic(strategy, &job->destination);
    /* In the time of reading a byte, a core makes about two additions. */
    if (job->program)
        bytes += job->program->input_bytes + job->program->cost / 2;
    if (job->walk.rank > 1 && job->walk.extents[0] < LINE_BYTES)
        bytes += LINE_BYTES / greater(job->walk.extents[0], 1);
    return bytes;
}

void strategy_cut_slices(struct cpu_strategy *strategy, uint64_t place_weight)
{
    const struct job *job = strategy->job;
    uint64_t group = strategy->group_rows;
    uint64_t length = job->offsets.dtype ? job->walk.count / job->rows.count : job->walk.count;
    strategy->slice_work =
        greater(lesser(strategy->settings.slice_bytes / place_weight, MAX_SLICE_WORK), TILE_LENGTH);
    strategy->piece_length = greater(power_floor(strategy->slice_work / group), TILE_LENGTH);
    strategy->slice_rows =
        greater(strategy->slice_work / (length + strategy->row_cost) / group, 1) * group;
}

uint64_t strategy_work(const struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    uint64_t length = job->walk.count * strategy->place_length;
    uint64_t places = length * (job->offsets.dtype ? 1 : job->rows.count), work;
    if (__builtin_mul_overflow(job->rows.count, strategy->row_cost, &work) ||
        __builtin_add_overflow(work, places, &work))
        return UINT64_MAX;
    return work;
}
