/*
 * Runs a program on one thread. Each instruction takes a whole batch of places before the next one
 * starts, so that choosing it costs little, and the batch stays in the nearest cache.
 * Addresses here are those of cpu/program/numbering.h.
 */
#ifndef CPU_PROGRAM_EVALUATOR_H
#define CPU_PROGRAM_EVALUATOR_H

#include "cpu/program/instruction_loops.h"
#include "cpu/strategy.h"

#define BATCH_LENGTH 512

/* The slack keeps the arrays from competing for the same cache sets. */
#define BATCH_ROOM (BATCH_LENGTH + LINE_BYTES / 8)
#define RESULT_ROOM (MAX_BLOCK_LENGTH + 3 * LOOP_STEP)

/* An instruction, with all that can be decided about it before any batch. */
struct decoded_instruction {
    instruction_loop *loop; /* NULL for a load that converts nothing */
    struct loop_operand *operands[3];
    uint32_t result; /* the one that it writes, or PROGRAM_MAX_RESULTS for its register */
};

struct repeated_constant {
    _Alignas(64) uint64_t values[LOOP_STEP];
    struct loop_operand operand;
};

struct evaluator {
    const struct job *job;
    uint32_t warnings;
    uint32_t computing_steps;        /* those that neither load nor store */
    uint64_t lead;                   /* the places from a batch to the one that is prefetched */
    uint64_t held_first, held_count; /* the places that `results` has from evaluator_read() */
    struct reader inputs[PROGRAM_MAX_INPUTS];
    /* Where each register's values are. A load may leave them in the input itself. */
    struct loop_operand values[PROGRAM_MAX_REGISTERS];
    struct decoded_instruction steps[PROGRAM_MAX_INSTRUCTIONS];

    struct repeated_constant constants[PROGRAM_MAX_CONSTANTS][3]; /* as 1, 4 and 8 bytes */
    _Alignas(64) uint64_t gathered[BATCH_ROOM];
    uint64_t registers[PROGRAM_MAX_REGISTERS][BATCH_ROOM];
    uint64_t results[PROGRAM_MAX_RESULTS][RESULT_ROOM]; /* adjacent elements of their own types */
};

/* Starts on a slice of the strategy's job, with no warnings. */
void evaluator_start(struct evaluator *evaluator, const struct cpu_strategy *strategy,
                     const struct instruction_loops *loops);

/*
 * Returns `count` elements of one result, which are at most a block. All the results are computed
 * together, so reading another at the same places costs nothing.
 */
const void *evaluator_read(struct evaluator *evaluator, enum program_result result,
                           uint64_t address, size_t count);

/* Computes `count` places from this address of the source, into `results` from element `at` on. */
void evaluator_run(struct evaluator *evaluator, uint64_t address, size_t count, size_t at);

/* The same for a store, whose elements go straight to `elements`. LOOP_STEP divides `count`. */
void evaluator_store(struct evaluator *evaluator, uint64_t address, size_t count, void *elements);

/* Computes the places at up to a block of the source's addresses, into `results`. */
void evaluator_pick(struct evaluator *evaluator, const uint64_t *addresses, size_t count);

#endif
