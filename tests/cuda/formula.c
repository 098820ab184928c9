#include "tests/cuda/formula.h"

#include <stdlib.h>

#include "compute/program_append.h"

struct formula formula_start(struct job *job, struct program *program)
{
    program_clear(program);
    job->program = program;
    return (struct formula){job, program};
}

static void formula_push(struct formula *formula, uint8_t slot, uint32_t type)
{
    formula->slots[formula->depth] = slot;
    formula->types[formula->depth++] = (uint8_t)type;
}

static void formula_emit(struct formula *formula, struct instruction instruction)
{
    if (instruction_form_find(instruction.opcode, instruction.type, instruction.result_type) ==
        FORM_END)
        abort();
    bool stores = instruction.opcode == OPCODE_STORE;
    while (!stores && memchr(formula->slots, instruction.target, formula->depth))
        instruction.target++;
    uint32_t count = opcode_operand_count(instruction.opcode);
    formula->depth -= count;
    memcpy(instruction.operands, formula->slots + formula->depth, count);
    program_append(formula->program, instruction);
    if (!stores)
        formula_push(formula, instruction.target, computing_type(instruction.result_type));
}

static uint8_t top_type(const struct formula *formula)
{
    return formula->types[formula->depth - 1];
}

void formula_load(struct formula *formula, uint32_t dtype)
{
    uint8_t input = (uint8_t)formula->program->input_count++;
    formula->program->inputs[input] = (struct operand){.dtype = dtype};
    formula_emit(formula,
                 (struct instruction){
                     0, OPCODE_LOAD, (uint8_t)dtype, (uint8_t)computing_type(dtype), 0, {input}});
}

void formula_constant(struct formula *formula, double value)
{
    uint32_t type = top_type(formula), index = formula->program->constant_count++;
    uint64_t bits = type == DTYPE_INT32 ? (uint32_t)(int32_t)value : (uint64_t)(int64_t)value;
    if (dtype_is_float(type))
        bits = type == DTYPE_FLOAT32 ? bits_from_float((float)value) : bits_from_double(value);
    formula->program->constants[index] = bits;
    formula_push(formula, (uint8_t)(PROGRAM_MAX_REGISTERS + index), type);
}

void formula_repeat(struct formula *formula, uint32_t depth)
{
    formula_push(formula, formula->slots[depth], formula->types[depth]);
}

void formula_apply(struct formula *formula, enum opcode opcode)
{
    uint8_t type = formula->types[formula->depth - opcode_operand_count(opcode)];
    bool compares = opcode >= OPCODE_EQUAL && opcode <= OPCODE_LESS_EQUAL;
    formula_emit(formula, (struct instruction){0, opcode, type, compares ? DTYPE_BOOL : type});
}

void formula_convert(struct formula *formula, uint32_t dtype)
{
    formula_emit(formula,
                 (struct instruction){0, OPCODE_CONVERT, top_type(formula), (uint8_t)dtype});
}

void formula_store(struct formula *formula, enum program_result result, uint32_t dtype)
{
    struct job *job = formula->job;
    struct operand *operands[RESULT_END] = {&job->source, &job->second, &job->mask};
    dtype = dtype ? dtype : top_type(formula);
    *operands[result] = (struct operand){.dtype = dtype};
    formula_emit(formula,
                 (struct instruction){0, OPCODE_STORE, top_type(formula), (uint8_t)dtype, result});
}
