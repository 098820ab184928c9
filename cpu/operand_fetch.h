/* Reads part of one row of an operand, for the kinds of job that take a row a block at a time. */
#ifndef CPU_OPERAND_FETCH_H
#define CPU_OPERAND_FETCH_H

#include "cpu/program/evaluator.h"
#include "cpu/program/numbering.h"
#include "cpu/walk.h"

/* Returns the block's elements side by side: where they lie, computed, or in `gathered`. */
static inline const void *operand_fetch(const struct job *job, struct evaluator *evaluator,
                                        const struct operand *operand, const struct region *block,
                                        void *gathered)
{
    struct walk_view view = {region_origin(block, job, operand), operand->strides,
                             dtype_size(operand->dtype)};
    uint64_t address = view.address + block->first * view.size;
    if (job->program)
        return evaluator_read(evaluator, job_result_of(job, operand), address, block->length);
    if (job->walk.rank == 1 && operand->strides[0] == view.size)
        return (const void *)address;
    view.lead = walk_lead(&job->walk, view.strides, view.size);
    walk_gather(&job->walk, gathered, view, block->first, block->length);
    return gathered;
}

#endif
