/* Writes a job's program by hand, in postfix order, as a calculator with a stack would take it. */
#ifndef TESTS_CUDA_FORMULA_H
#define TESTS_CUDA_FORMULA_H

#include "compute/program.h"

struct formula {
    struct job *job;
    struct program *program;
    uint32_t depth;
    uint8_t slots[PROGRAM_MAX_REGISTERS], types[PROGRAM_MAX_REGISTERS];
};

/* Clears the program, and gives it to the job. */
struct formula formula_start(struct job *job, struct program *program);

/* Pushes a new input. The caller lays out each of the program's inputs afterwards. */
void formula_load(struct formula *formula, uint32_t dtype);

/* Pushes a constant of the type that is on top. */
void formula_constant(struct formula *formula, double value);

/* Pushes the value that has `depth` others below it again. */
void formula_repeat(struct formula *formula, uint32_t depth);

/* Replaces the opcode's operands by its result. */
void formula_apply(struct formula *formula, enum opcode opcode);
void formula_convert(struct formula *formula, uint32_t dtype);

/* Pops a result, and gives the job's operand its type. DTYPE_NONE means the value's own. */
void formula_store(struct formula *formula, enum program_result result, uint32_t dtype);

#endif
