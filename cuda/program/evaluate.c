#include "cuda/program/evaluate.h"

#include "base/arithmetic.h"
#include "compute/program_append.h"
#include "cuda/program/image.h"
#include "cuda/slice.h"

/* This keeps the numbers of an evaluation's elements below 2^31, padding included. */
#define MAX_EVALUATED_PLACES (UINT64_C(1) << 30)

/* About this much of a program's cost takes the time of one byte from device memory. */
#define COST_PER_BYTE 2

/* With larger files than this, a GPU holds too few threads to stay busy. */
#define ROOMY_FILE_BYTES 256

static struct image_sizes image_measure(const struct program *program, bool accumulates)
{
    uint64_t image[MAX_IMAGE_BYTES / sizeof(uint64_t)];
    return image_build(image, program, accumulates);
}

uint64_t program_places_that_fit(const struct tuning *tuning, const struct program *program,
                                 struct traffic traffic, bool columns)
{
    for (uint32_t i = 0; i < program->input_count; i++)
        traffic_add(&traffic, &program->inputs[i], columns);
    uint64_t float64_cost = 0;
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        struct instruction one = program->instructions[i];
        if (one.type == DTYPE_FLOAT64 || one.result_type == DTYPE_FLOAT64)
            float64_cost += instruction_cost(one);
    }
    uint64_t crowding = divide_up(image_measure(program, false).file_bytes, ROOMY_FILE_BYTES);
    uint64_t time_as_bytes = greater(divide_up(program->cost * crowding, COST_PER_BYTE),
                                     float64_time_as_bytes(tuning, float64_cost));
    return places_that_fit(tuning, traffic, time_as_bytes, 1, MAX_EVALUATED_PLACES);
}

/* A result of a narrower type than it is computed in would first have to wrap or be rounded. */
bool job_can_fuse(const struct job *job)
{
    if (job->kind != JOB_REDUCE || job->offsets.dtype)
        return false;
    uint32_t dtype = job->source.dtype;
    uint32_t served = FUSED_NEEDS & ~(dtype_is_float(dtype) ? NEED_INTEGER_SUM : NEED_SUM);
    return !(job->reduce.recipe.needs & ~served) && !job->second.dtype &&
           dtype_size(dtype) == dtype_size(computing_type(dtype)) &&
           (!job->mask.dtype || job->mask.dtype == DTYPE_BOOL) &&
           job->walk.count >= (job->rows.count == 1 ? 1 : STRIPE_LENGTH) &&
           image_measure(job->program, true).block_threads >= WARP_THREADS;
}

static struct evaluation_side side_make(const struct shape *shape, uint64_t first, uint32_t count)
{
    struct evaluation_side side = {first, count, shape->rank};
    divisors_make(side.divisors, shape);
    return side;
}

/* Returns whether the later dimensions just continue the first. */
static bool wraps_find(int64_t *wraps, const struct shape *shape, const int64_t *strides)
{
    bool continues = true;
    for (uint32_t i = 0; i + 1 < shape->rank; i++) {
        wraps[i] = (int64_t)((uint64_t)strides[i + 1] - shape->extents[i] * (uint64_t)strides[i]);
        continues &= wraps[i] == 0;
    }
    return continues;
}

static struct access access_make(const struct job *job, const struct operand *operand, bool columns,
                                 uint64_t pitch)
{
    struct access access = {operand->address, operand->dtype, dtype_size(operand->dtype)};
    access.inner_stride = columns ? operand->row_strides[0] : operand->strides[0];
    access.outer_stride = columns ? operand->strides[0] : operand->row_strides[0];
    bool is_linear =
        wraps_find(columns ? access.outer_wraps : access.inner_wraps, &job->walk, operand->strides);
    is_linear &= wraps_find(columns ? access.inner_wraps : access.outer_wraps, &job->rows,
                            operand->row_strides);
    is_linear &= pitch % TILE_LENGTH == 0 ||
                 (uint64_t)access.outer_stride == pitch * (uint64_t)access.inner_stride;
    if (is_linear)
        access.flags |= ACCESS_LINEAR;
    if (is_linear && access.inner_stride == access.size)
        access.flags |= ACCESS_ADJACENT | (operand->host ? 0 : ACCESS_PREFETCHED);
    return access;
}

/* With `pads`, no tile has elements of two outer indices. */
static void rectangle_describe(struct evaluation *evaluation, const struct job *job,
                               struct rectangle rectangle, bool pads)
{
    struct evaluation_side rows = side_make(&job->rows, rectangle.first_row, rectangle.rows);
    struct evaluation_side walk = side_make(&job->walk, rectangle.first_place, rectangle.places);
    evaluation->inner = rectangle.columns ? rows : walk;
    evaluation->outer = rectangle.columns ? walk : rows;
    evaluation->spans = rectangle.spans;
    uint64_t pitch = evaluation->inner.count;
    if (pads || rectangle.spans || evaluation->outer.count == 1)
        pitch = divide_up(pitch, TILE_LENGTH) * TILE_LENGTH;
    evaluation->pitch = pitch;
    evaluation->pitch_shift = log2_ceiling(pitch);
    evaluation->pitch_multiplier = divide_up(UINT64_C(1) << (31 + evaluation->pitch_shift), pitch);
    evaluation->tiles = divide_up(evaluation->outer.count * pitch, TILE_LENGTH);
}

/* The image is made in the mailbox, from where one that is too large for the launch is copied. */
static void evaluation_issue(struct gpu_slice *slice, struct evaluation *evaluation,
                             const struct job *job, struct rectangle rectangle,
                             const struct operand *const *results)
{
    const struct program *program = job->program;
    void *image = slice->mailbox->image;
    struct image_sizes sizes = image_build(image, program, !results);
    rectangle_describe(evaluation, job, rectangle, !results);
    struct access *accesses = image_accesses(image);
    for (uint32_t i = 0; i < program->input_count; i++)
        *accesses++ = access_make(job, &program->inputs[i], rectangle.columns, evaluation->pitch);
    for (uint32_t i = 0; results && i < PROGRAM_MAX_RESULTS; i++)
        if (results[i] && results[i]->dtype)
            accesses[i] = access_make(job, results[i], rectangle.columns, evaluation->pitch);

    uint64_t prefetched = power_floor(MAX_PREFETCHED_BYTES / greater(program->input_bytes, 1));
    evaluation->prefetch_length = lesser(greater(prefetched, STRIPE_LENGTH), TILE_LENGTH);
    evaluation->input_count = program->input_count;
    evaluation->image_bytes = sizes.bytes;
    evaluation->instructions_offset = sizes.instructions_offset;
    evaluation->file_bytes = sizes.file_bytes;
    if (program->possible_warnings)
        evaluation->warnings = mailbox_address(slice, warnings);
    if (sizes.bytes <= INLINE_IMAGE_BYTES) {
        memcpy(evaluation->inline_image, image, sizes.bytes);
    } else {
        evaluation->image = scratch_address(slice, image);
        slice_upload(slice, evaluation->image, image, sizes.bytes);
    }
    slice_launch_blocks(slice, KERNEL_EVALUATE, evaluation,
                        divide_up((uint64_t)evaluation->tiles * WARP_THREADS, sizes.block_threads),
                        sizes.block_threads, sizes.bytes + sizes.block_threads * sizes.file_bytes);
}

void evaluation_store(struct gpu_slice *slice, const struct job *job, struct rectangle rectangle,
                      const struct operand *const results[PROGRAM_MAX_RESULTS])
{
    struct evaluation evaluation = {0};
    if (rectangle.places > 0)
        evaluation_issue(slice, &evaluation, job, rectangle, results);
}

void evaluation_accumulate(struct gpu_slice *slice, const struct job *job,
                           const struct launch *launch)
{
    struct evaluation evaluation = {.needs = job->reduce.recipe.needs,
                                    .dtype = job->source.dtype,
                                    .skips_nan = job->flags & JOB_SKIP_NAN,
                                    .states = launch->states};
    struct rectangle rectangle = {launch->first_row, launch->first_place, launch->rows,
                                  launch->places};
    evaluation_issue(slice, &evaluation, job, rectangle, NULL);
}
