#include "tests/backend/random_program.h"

#include "compute/conversion.h"
#include "compute/program_append.h"
#include "tests/backend/values.h"

#define FORM_ROW(opcode, type, result_type)                                                        \
    [FORM_##opcode##_##type##_##                                                                   \
        result_type] = {0, OPCODE_##opcode, DTYPE_##type, DTYPE_##result_type},

static const struct instruction forms[FORM_END] = {INSTRUCTION_FORMS(FORM_ROW)};

/* The deepest tree needs fewer registers than are left when this many are kept for reuse. */
#define MAX_DEPTH 4
#define MAX_KEPT (PROGRAM_MAX_REGISTERS - 2 * MAX_DEPTH - 4)

struct draft {
    struct program *program;
    struct random *random;
    uint32_t keep_odds, kept_count;
    uint8_t types[PROGRAM_MAX_REGISTERS]; /* DTYPE_NONE in a free register */
    bool is_kept[PROGRAM_MAX_REGISTERS];
};

static uint8_t draft_emit(struct draft *draft, struct instruction instruction)
{
    while (draft->types[instruction.target])
        instruction.target++;
    draft->types[instruction.target] = (uint8_t)computing_type(instruction.result_type);
    program_append(draft->program, instruction);
    if (draft->kept_count < MAX_KEPT && random_one_in(draft->random, draft->keep_odds)) {
        draft->is_kept[instruction.target] = true;
        draft->kept_count++;
    }
    return instruction.target;
}

static void draft_release(struct draft *draft, uint8_t slot)
{
    if (!slot_is_constant(slot) && !draft->is_kept[slot])
        draft->types[slot] = DTYPE_NONE;
}

static uint32_t dtype_draw(struct random *random, uint32_t type)
{
    uint32_t dtype = (uint32_t)random_between(random, DTYPE_BOOL, DTYPE_FLOAT64);
    while (computing_type(dtype) != type)
        dtype = (uint32_t)random_between(random, DTYPE_BOOL, DTYPE_FLOAT64);
    return random_one_in(random, 2) ? type : dtype;
}

static uint8_t constant_draw(struct draft *draft, uint32_t type)
{
    static const enum flavour flavours[] = {FLAVOUR_PLAIN, FLAVOUR_PLAIN, FLAVOUR_TIES,
                                            FLAVOUR_SPECIAL};
    struct program *program = draft->program;
    uint64_t raw = 0;
    values_fill(draft->random, (uintptr_t)&raw, 1, type,
                flavours[random_between(draft->random, 0, 3)]);
    program->constants[program->constant_count] = value_load(type, raw);
    return (uint8_t)(PROGRAM_MAX_REGISTERS + program->constant_count++);
}

static uint8_t leaf_draw(struct draft *draft, uint32_t type)
{
    struct program *program = draft->program;
    uint8_t first = (uint8_t)random_between(draft->random, 0, PROGRAM_MAX_REGISTERS - 1);
    for (uint8_t slot = first; slot < PROGRAM_MAX_REGISTERS; slot++)
        if (draft->is_kept[slot] && draft->types[slot] == type)
            return slot;
    if (random_one_in(draft->random, 6))
        return constant_draw(draft, type);
    uint8_t input = (uint8_t)program->input_count;
    if (input < PROGRAM_MAX_INPUTS) {
        program->inputs[program->input_count++] =
            (struct operand){.dtype = dtype_draw(draft->random, type)};
    } else {
        while (--input > 0 && computing_type(program->inputs[input].dtype) != type)
            ;
    }
    uint8_t dtype = (uint8_t)program->inputs[input].dtype;
    if (computing_type(dtype) != type)
        return constant_draw(draft, type);
    return draft_emit(draft,
                      (struct instruction){0, OPCODE_LOAD, dtype, (uint8_t)type, 0, {input}});
}

static uint8_t value_draw(struct draft *draft, uint32_t type, unsigned depth);

static uint8_t instruction_draw(struct draft *draft, uint32_t form, unsigned depth)
{
    struct instruction instruction = forms[form];
    uint32_t count = opcode_operand_count(instruction.opcode);
    for (uint32_t i = 0; i < count; i++)
        instruction.operands[i] =
            value_draw(draft, i == 2 ? DTYPE_BOOL : computing_type(instruction.type), depth);
    uint8_t target = draft_emit(draft, instruction);
    for (uint32_t i = 0; i < count; i++)
        draft_release(draft, instruction.operands[i]);
    return target;
}

static uint8_t value_draw(struct draft *draft, uint32_t type, unsigned depth)
{
    if (depth == 0)
        return leaf_draw(draft, type);
    uint32_t form;
    do
        form = (uint32_t)random_between(draft->random, FORM_STORE + 1, FORM_END - 1);
    while (computing_type(forms[form].result_type) != type ||
           (instruction_cost(forms[form]) > 8 && !random_one_in(draft->random, 4)));
    return instruction_draw(draft, form, depth - 1);
}

static void draft_store(struct draft *draft, uint8_t result, uint32_t dtype, uint8_t slot)
{
    struct instruction store = {
        0, OPCODE_STORE, (uint8_t)computing_type(dtype), (uint8_t)dtype, result, {slot}};
    program_append(draft->program, store);
    draft_release(draft, slot);
}

void random_program_draw(struct program *program, struct random *random,
                         const uint32_t dtypes[RESULT_END])
{
    bool is_large = random_one_in(random, 8);
    struct draft draft = {program, random, is_large ? 1 : 5};
    program_clear(program);
    uint64_t first = random_between(random, 0, RESULT_END - 1);
    for (uint64_t i = 0; i < RESULT_END; i++) {
        uint8_t result = (uint8_t)((first + i) % RESULT_END);
        unsigned depth = is_large ? MAX_DEPTH : (unsigned)random_between(random, 0, 2);
        if (dtypes[result])
            draft_store(&draft, result, dtypes[result],
                        value_draw(&draft, computing_type(dtypes[result]), depth));
    }
}

uint32_t random_program_of_form(struct program *program, struct random *random, uint32_t form)
{
    struct draft draft = {program, random, 20};
    uint32_t dtype = computing_type(forms[form].result_type);
    program_clear(program);
    draft_store(&draft, RESULT_SOURCE, dtype, instruction_draw(&draft, form, 0));
    return dtype;
}
