/*
 * A program's results are never all in memory, but the traversals work with addresses. So the
 * results are given the strides of dense arrays that start at address 0. An address then stands for
 * the number of a place, which is all that the evaluator needs to compute what would lie there.
 */
#ifndef CPU_PROGRAM_NUMBERING_H
#define CPU_PROGRAM_NUMBERING_H

#include "cpu/strategy.h"

/*
 * Points the strategy at a copy of its job that has those strides. Places are numbered along the
 * walk and then through the rows, except that neighbouring columns come first in their traversal.
 */
void strategy_number_places(struct cpu_strategy *strategy);

/* Gives the reader one shape that takes the input's elements in the order of those numbers. */
void reader_follow_numbering(struct reader *reader, const struct cpu_strategy *strategy,
                             const struct operand *input);

/* The input that has the most bytes. It is the one whose layout a traversal should suit. */
const struct operand *program_main_input(const struct job *job);

/* Which of the program's results this operand of the job is. */
static inline enum program_result job_result_of(const struct job *job,
                                                const struct operand *operand)
{
    return operand == &job->source   ? RESULT_SOURCE
           : operand == &job->second ? RESULT_SECOND
                                     : RESULT_MASK;
}

#endif
