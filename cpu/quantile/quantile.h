/* What the files of this folder share. */
#ifndef CPU_QUANTILE_QUANTILE_H
#define CPU_QUANTILE_QUANTILE_H

#include "cpu/kernels.h"
#include "cpu/program/numbering.h"
#include "cpu/walk.h"

/* Rows up to this length are sorted. Longer ones are narrowed (compute/quantile/narrowing.h). */
#define LONGEST_SORTED_ROW 256

/* Returns an operand's elements side by side. Places count through all the rows. */
static inline const void *places_fetch(const struct slice_context *context,
                                       const struct operand *operand, const struct reader *reader,
                                       uint64_t first, size_t count, void *gathered)
{
    const struct job *job = context->strategy->job;
    uint32_t size = dtype_size(operand->dtype);
    uint64_t address = operand->address + first * size;
    if (job->program)
        return evaluator_read(&context->workspace->evaluator, job_result_of(job, operand), address,
                              count);
    if (reader->shape.rank == 1 && reader->strides[0] == size)
        return (const void *)address;
    reader_gather(reader, gathered, operand->address, first, count);
    return gathered;
}

struct rank_block {
    const uint64_t *ranks;
    const uint8_t *mask; /* or NULL */
    size_t count;
    struct rank_bounds bounds; /* No rank is outside these. */
};

/* Puts the ranks of at most MAX_BLOCK_LENGTH places in `ranks`. */
static inline struct rank_block places_rank(const struct slice_context *context, uint64_t first,
                                            size_t count, uint64_t *ranks)
{
    const struct cpu_strategy *strategy = context->strategy;
    const struct job *job = strategy->job;
    const void *elements = places_fetch(context, &job->source, &strategy->source, first, count,
                                        context->workspace->source);
    struct rank_block block = {ranks, NULL, count};
    block.bounds = strategy->kernels->ranks->rank(
        ranks, elements, count, dtype_size(job->source.dtype), job->quantile->ranking);
    if (job->mask.dtype)
        block.mask = places_fetch(context, &job->mask, &strategy->mask, first, count,
                                  context->workspace->other);
    return block;
}

/* Takes rows that are not empty, and no longer than LONGEST_SORTED_ROW. */
void quantile_sort_rows(struct slice_context *context, struct row_range *rows);

#endif
