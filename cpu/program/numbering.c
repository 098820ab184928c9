#include "cpu/program/numbering.h"

struct axis {
    uint64_t extent;
    bool is_of_rows;
    uint32_t index; /* in the rows or in the walk */
};

/* Lists the job's axes in the order of the numbering, and returns how many there are. */
static size_t axes_list(const struct cpu_strategy *strategy, struct axis axes[2 * MAX_RANK])
{
    const struct job *job = strategy->job;
    uint32_t leading = strategy->traversal == TRAVERSAL_COLUMNS;
    size_t count = 0;
    if (leading)
        axes[count++] = (struct axis){job->rows.extents[0], true, 0};
    for (uint32_t i = 0; i < job->walk.rank; i++)
        axes[count++] = (struct axis){job->walk.extents[i], false, i};
    for (uint32_t i = leading; i < job->rows.rank && !job->offsets.dtype; i++)
        axes[count++] = (struct axis){job->rows.extents[i], true, i};
    return count;
}

void strategy_number_places(struct cpu_strategy *strategy)
{
    struct job *job = &strategy->numbered_job;
    struct operand *results[] = {&job->source, &job->second, &job->mask};
    struct axis axes[2 * MAX_RANK];
    size_t count = axes_list(strategy, axes);
    if (strategy->job != job)
        *job = *strategy->job;
    strategy->job = job;
    for (size_t i = 0; i < RESULT_END; i++) {
        struct operand *result = results[i];
        *result = (struct operand){.dtype = result->dtype};
        uint64_t stride = result->dtype ? dtype_size(result->dtype) : 0;
        for (const struct axis *axis = axes; axis < axes + count; stride *= axis++->extent)
            (axis->is_of_rows ? result->row_strides : result->strides)[axis->index] =
                (int64_t)stride;
    }
}

static int64_t axis_stride(const struct axis *axis, const struct operand *input)
{
    return (axis->is_of_rows ? input->row_strides : input->strides)[axis->index];
}

void reader_follow_numbering(struct reader *reader, const struct cpu_strategy *strategy,
                             const struct operand *input)
{
    struct axis axes[2 * MAX_RANK];
    size_t count = axes_list(strategy, axes);
    reader_describe(reader, strategy->job, input);
    reader->shape = (struct shape){1, {1, 1, 1, 1}, 1};
    memset(reader->strides, 0, sizeof reader->strides);
    for (const struct axis *axis = axes; axis < axes + count; axis++)
        reader_append_axis(reader, axis->extent, axis_stride(axis, input));
}

/* The bytes that the input has, counting only once those that broadcasting repeats. */
static uint64_t input_bytes(const struct job *job, const struct operand *input)
{
    uint64_t bytes = dtype_size(input->dtype);
    for (uint32_t axis = 0; axis < MAX_RANK; axis++)
        bytes *= (input->strides[axis] ? job->walk.extents[axis] : 1) *
                 (input->row_strides[axis] ? job->rows.extents[axis] : 1);
    return bytes;
}

const struct operand *program_main_input(const struct job *job)
{
    const struct program *program = job->program;
    const struct operand *largest = program->input_count > 0 ? program->inputs : &job->source;
    for (uint32_t i = 1; i < program->input_count; i++)
        if (input_bytes(job, &program->inputs[i]) > input_bytes(job, largest))
            largest = &program->inputs[i];
    return largest;
}
