#include "cuda/program/piece.h"

#include "base/arithmetic.h"
#include "cuda/program/evaluate.h"
#include "cuda/slice.h"

/* A slice lists each long segment twice, and gives each at least two tiles. */
#define MAX_PIECE_PLACES ((uint64_t)MAX_SPANS * TILE_LENGTH)

static_assert(PIECE_BYTES / (2 * 8 + 1) >= 2 * MAX_CARRIED_ROWS * TILE_LENGTH,
              "a piece has room for a tile of each row of a group");

/* Whether most of the bytes that the program reads have their rows closer than their places. */
static bool inputs_are_columns(const struct job *job)
{
    int64_t balance = 0;
    for (uint32_t i = 0; i < job->program->input_count; i++) {
        const struct operand *input = &job->program->inputs[i];
        uint64_t across = stride_distance(input->row_strides[0]);
        uint64_t along = stride_distance(input->strides[0]);
        if (across > 0 && along > 0)
            balance += (across < along ? 1 : -1) * (int64_t)dtype_size(input->dtype);
    }
    return balance > 0 && job->rows.count > 1 && !job->offsets.dtype;
}

static void strides_continue(int64_t *strides, const struct shape *shape, uint64_t stride)
{
    for (uint32_t i = 0; i < shape->rank; stride *= shape->extents[i++])
        strides[i] = (int64_t)stride;
}

/*
 * Lays a result out densely from `address`, and returns the address after it. Kernels address
 * elements by their row and place in the whole job, so the operand's own address lies before that.
 */
static uint64_t result_lay_out(struct operand *result, const struct job *job,
                               struct rectangle rectangle, uint64_t address)
{
    if (!result->dtype)
        return address;
    uint64_t size = dtype_size(result->dtype);
    uint64_t place_stride = rectangle.columns ? rectangle.rows * size : size;
    uint64_t row_stride = rectangle.columns ? size : rectangle.places * size;
    result->address =
        address - rectangle.first_row * row_stride - rectangle.first_place * place_stride;
    strides_continue(result->strides, &job->walk, place_stride);
    strides_continue(result->row_strides, &job->rows, row_stride);
    return address + divide_up(size * rectangle.rows * rectangle.places, TILE_LENGTH) * TILE_LENGTH;
}

static void results_lay_out(struct job *plain, const struct job *job, struct rectangle rectangle,
                            uint64_t address)
{
    address = result_lay_out(&plain->source, job, rectangle, address);
    address = result_lay_out(&plain->second, job, rectangle, address);
    result_lay_out(&plain->mask, job, rectangle, address);
}

/* Once it is dense, a walk needs its dimensions only to find the positions of extrema. */
void plain_job_make(struct job *plain, const struct job *job)
{
    *plain = *job;
    plain->program = NULL;
    if (!(job->flags & JOB_TRANSPOSED &&
          (job->kind == JOB_TOPK || job->reduce.recipe.needs & (NEED_MIN | NEED_MAX)))) {
        plain->walk = (struct shape){job->walk.count, {job->walk.count, 1, 1, 1}, 1};
        plain->flags &= ~JOB_TRANSPOSED;
    }
    /* Only the order of these strides matters, since each slice sets them afresh. */
    struct rectangle nominal = {.rows = 2, .places = 2, .columns = inputs_are_columns(job)};
    nominal.columns &= job->kind == JOB_REDUCE;
    results_lay_out(plain, job, nominal, 0);
}

void piece_strategy_narrow(struct strategy *strategy, const struct tuning *tuning,
                           const struct job *job)
{
    if (!strategy->columns && job_can_fuse(job)) {
        uint64_t places = program_places_that_fit(tuning, job->program, (struct traffic){0}, false);
        strategy->typed = KERNEL_EVALUATE;
        strategy->slice_places = strategy->turn_places = lesser(places, MAX_GENERAL_PLACES);
        strategy->max_rows = lesser(strategy->max_rows, MAX_STATES / 2);
        return;
    }
    struct traffic traffic = traffic_of_inputs(job, false);
    uint64_t places = program_places_that_fit(tuning, job->program, traffic, strategy->columns);
    uint64_t room = power_floor(PIECE_BYTES / traffic.bytes);
    strategy->turn_places = greater(lesser(strategy->slice_places, places) / 2, TILE_LENGTH);
    strategy->slice_places = lesser(lesser(strategy->turn_places, room), MAX_PIECE_PLACES);
}

/* Only the GPU reads offsets, so it decides which places a scan gets: they are its window. */
static struct rectangle window_issue(const struct gpu_job *gpu_job, struct gpu_slice *slice,
                                     struct launch *launch)
{
    launch->window = scratch_address(slice, spans);
    slice_launch(slice, KERNEL_SEGMENTS_WINDOW, launch, 1);
    uint64_t places = lesser(launch->reach, gpu_job->job->walk.count);
    return (struct rectangle){.rows = 1, .places = places, .spans = launch->window};
}

/* The program reads each segment where it is, and the launch reads them side by side. */
static struct rectangle spans_issue(const struct gpu_job *gpu_job, struct gpu_slice *slice,
                                    struct launch *launch)
{
    uint32_t rows = launch->rows, pitch = divide_up(launch->places, TILE_LENGTH) * TILE_LENGTH;
    struct span *spans = slice->mailbox->spans;
    assert(rows <= MAX_SPANS / 2);
    for (uint32_t i = 0; i < rows; i++) {
        spans[i] = spans[rows + i] = gpu_job->group.spans[i];
        spans[i].start = (uint64_t)i * pitch;
    }
    launch->spans = scratch_address(slice, spans);
    slice_upload(slice, launch->spans, spans, rows * sizeof *spans * 2);
    return (struct rectangle){0, launch->first_place, rows, pitch,
                              .spans = launch->spans + rows * sizeof *spans};
}

void piece_issue(struct gpu_job *gpu_job, struct gpu_slice *slice, struct launch *launch)
{
    if (gpu_job->strategy.typed == KERNEL_EVALUATE)
        return;
    const struct job *job = gpu_job->given;
    struct job *plain = &gpu_job->plain;
    struct rectangle rectangle = {launch->first_row, launch->first_place, launch->rows,
                                  launch->places, gpu_job->strategy.columns};
    if (gpu_job->group.scans_segments)
        rectangle = window_issue(gpu_job, slice, launch);
    else if (gpu_job->group.spans)
        rectangle = spans_issue(gpu_job, slice, launch);
    assert((uint64_t)rectangle.rows * rectangle.places * traffic_of_inputs(job, false).bytes <=
           PIECE_BYTES);

    struct operand *results[PROGRAM_MAX_RESULTS] = {&plain->source, &plain->second, &plain->mask};
    results_lay_out(plain, job, rectangle, scratch_address(slice, piece));
    evaluation_store(slice, job, rectangle, (const struct operand *const *)results);
    for (uint32_t i = 0; i < RESULT_END && job->offsets.dtype; i++)
        results[i]->row_strides[0] = 0;
    launch->job = *plain;
}
