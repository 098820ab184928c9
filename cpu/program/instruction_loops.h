/* The loops that run one instruction over many places. cpu/program/instruction_loops.c defines
 * them. */
#ifndef CPU_PROGRAM_INSTRUCTION_LOOPS_H
#define CPU_PROGRAM_INSTRUCTION_LOOPS_H

#include <stddef.h>

#include "compute/program.h"

/* A loop takes this many places at a time, so it may read and write that far past the last. */
#define LOOP_STEP 64

/* Adjacent values. A constant is LOOP_STEP copies of one value, which every step reads again. */
struct loop_operand {
    const void *values;
    size_t step_mask; /* all ones, or 0 for a constant */
};

/* Returns the warnings of the first `count` places. The target overlaps no operand. */
typedef uint32_t instruction_loop(void *target, struct loop_operand *const *operands, size_t count);

struct instruction_loops {
    instruction_loop *forms[FORM_END];
    /* By the type of the elements. Those that need no converting have no load. */
    instruction_loop *loads[DTYPE_END], *stores[DTYPE_END];
    void (*repeat)(void *target, uint64_t value, uint32_t size); /* makes a constant */
};

#define INSTRUCTION_LOOPS_NAMED(kernels) kernels##_instructions
#define INSTRUCTION_LOOPS(kernels) INSTRUCTION_LOOPS_NAMED(kernels)
extern const struct instruction_loops INSTRUCTION_LOOPS(KERNELS);

#endif
