/* Stores what a program computes. Each batch is read before it is written, so it may be in place.
 */
#include "cpu/job_kind.h"
#include "cpu/walk.h"

/* The places that are computed at a time, where the destination cannot take them directly. */
#define COPIED_LENGTH (4 * BATCH_LENGTH)

static void store_run(struct slice_context *context, const struct region *region)
{
    const struct job *job = context->strategy->job;
    const struct operand *destination = &job->destination;
    struct evaluator *evaluator = &context->workspace->evaluator;
    uint32_t size = dtype_size(destination->dtype);
    bool is_contiguous = job->walk.rank == 1 && destination->strides[0] == size;
    for (uint64_t first = region->first, end = first + region->length, count; first < end;
         first += count) {
        if (is_contiguous && end - first >= LOOP_STEP) {
            count = lesser(end - first, MAX_BLOCK_LENGTH) / LOOP_STEP * LOOP_STEP;
            evaluator_store(evaluator, first * size, count,
                            (void *)(destination->address + first * size));
            continue;
        }
        count = lesser(end - first, COPIED_LENGTH);
        uint64_t elements =
            (uintptr_t)evaluator_read(evaluator, RESULT_SOURCE, first * size, count);
        walk_copy(&job->walk, (struct walk_view){destination->address, destination->strides, size},
                  (struct walk_view){elements - first * size, job->source.strides, size}, first,
                  count);
    }
}

static void store_run_piece(struct slice_context *context, struct split_region *split,
                            uint64_t piece)
{
    struct region part = region_part(&split->region, piece, context->strategy->piece_length);
    store_run(context, &part);
}

static void store_prepare(struct cpu_strategy *strategy)
{
    strategy_cut_slices(strategy, strategy_place_bytes(strategy));
}

const struct cpu_job_kind cpu_store_kind = {
    .prepare = store_prepare,
    .run_whole = store_run,
    .run_piece = store_run_piece,
};
