#include "cuda/program/image.h"

enum width {
    WIDTH_BOOL,
    WIDTH_NARROW,
    WIDTH_WIDE,
    WIDTH_END
};

static const uint16_t register_bytes[WIDTH_END] = {BOOL_REGISTER_BYTES, NARROW_REGISTER_BYTES,
                                                   WIDE_REGISTER_BYTES};

static_assert(PROGRAM_MAX_REGISTERS <= 64, "a set of registers fits a word");

struct builder {
    const struct program *program;
    char *image;
    struct image_sizes sizes;
    /* Where each of the program's registers is now, and each constant once it has been used. */
    uint16_t offsets[PROGRAM_MAX_REGISTERS];
    uint8_t widths[PROGRAM_MAX_REGISTERS];
    uint16_t constants[WIDTH_END][PROGRAM_MAX_CONSTANTS];
    uint16_t free_offsets[WIDTH_END][PROGRAM_MAX_REGISTERS + 1];
    uint32_t free_counts[WIDTH_END];
    struct image_operand all_true;
    struct image_operand source, mask; /* These are kept to the end, to be accumulated. */
    bool sums_floats;
};

static enum width width_of(uint32_t dtype)
{
    uint32_t size = dtype_size(computing_type(dtype));
    return size == 1 ? WIDTH_BOOL : size == 4 ? WIDTH_NARROW : WIDTH_WIDE;
}

static uint64_t registers_read(struct instruction instruction, uint32_t count)
{
    uint64_t registers = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!slot_is_constant(instruction.operands[i]))
            registers |= UINT64_C(1) << instruction.operands[i];
    return registers;
}

static uint64_t registers_written(struct instruction instruction)
{
    return instruction.opcode == OPCODE_STORE ? 0 : UINT64_C(1) << instruction.target;
}

/* Finds for each instruction the registers whose values a later one reads. */
static void live_registers_find(const struct program *program, uint64_t *live_after)
{
    uint64_t live = 0;
    for (uint32_t i = program->instruction_count; i-- > 0;) {
        live_after[i] = live;
        struct instruction one = program->instructions[i];
        live &= ~registers_written(one);
        live |= registers_read(one, opcode_operand_count(one.opcode));
    }
}

/* A constant is repeated for every slot, so that it is read just as a register is. */
static uint16_t constant_add(struct builder *builder, enum width width, uint64_t value)
{
    uint32_t offset = builder->sizes.bytes, size = width == WIDTH_WIDE ? 8 : 4;
    value = width == WIDTH_BOOL && value ? ALL_SLOTS : value;
    builder->sizes.bytes += register_bytes[width];
    for (uint32_t at = offset; at < builder->sizes.bytes; at += size)
        element_write((uintptr_t)(builder->image + at), size, value);
    return offset;
}

/* A register's offset counts from the start of a file, until operands_complete(). */
static struct image_operand operand_find(struct builder *builder, uint32_t slot, enum width width)
{
    if (!slot_is_constant(slot))
        return (struct image_operand){builder->offsets[slot], 1};
    uint32_t index = slot - PROGRAM_MAX_REGISTERS;
    if (!builder->constants[width][index])
        builder->constants[width][index] =
            constant_add(builder, width, builder->program->constants[index]);
    return (struct image_operand){builder->constants[width][index]};
}

static void operands_complete(struct image_instruction *instruction, struct image_sizes sizes)
{
    for (uint32_t i = 0; i < 3; i++) {
        struct image_operand *operand = &instruction->operands[i];
        if (operand->step)
            *operand = (struct image_operand){sizes.bytes + operand->offset, sizes.file_bytes};
    }
}

static uint16_t register_take(struct builder *builder, uint32_t slot, enum width width)
{
    builder->widths[slot] = width;
    if (builder->free_counts[width] > 0) {
        builder->offsets[slot] = builder->free_offsets[width][--builder->free_counts[width]];
    } else {
        builder->offsets[slot] = builder->sizes.file_bytes;
        builder->sizes.file_bytes += register_bytes[width];
    }
    return builder->offsets[slot];
}

static bool register_is_result(const struct builder *builder, uint16_t offset)
{
    return (builder->source.step && builder->source.offset == offset) ||
           (builder->mask.step && builder->mask.offset == offset);
}

static void registers_release(struct builder *builder, uint64_t registers)
{
    for (; registers; registers &= registers - 1) {
        int slot = __builtin_ctzll(registers);
        uint16_t offset = builder->offsets[slot], width = builder->widths[slot];
        if (!register_is_result(builder, offset))
            builder->free_offsets[width][builder->free_counts[width]++] = offset;
    }
}

static struct image_operand access_find(uint32_t index)
{
    return (struct image_operand){sizeof(struct image_header) + index * sizeof(struct access)};
}

static bool opcode_compares(uint32_t opcode)
{
    return opcode >= OPCODE_EQUAL && opcode <= OPCODE_LESS_EQUAL;
}

/*
 * If `next` is an AND that alone uses a comparison's result, makes the comparison do that too and
 * returns true. `live` is that after `next`.
 */
static bool comparison_absorb(struct instruction *comparison, struct instruction next,
                              uint64_t live)
{
    uint8_t result = comparison->target;
    if (!opcode_compares(comparison->opcode) || next.form != FORM_AND_BOOL_BOOL ||
        (next.operands[0] == result) == (next.operands[1] == result) || live >> result & 1)
        return false;
    comparison->operands[2] = next.operands[next.operands[0] == result];
    comparison->target = next.target;
    return true;
}

/*
 * `count` is that of the operands. The target may take an operand's place, since the kernel reads
 * each slot before it writes it.
 */
static struct image_instruction instruction_restate(struct builder *builder,
                                                    struct instruction instruction, uint32_t count,
                                                    uint64_t live)
{
    struct image_instruction restated = {instruction.form, .operands[2] = builder->all_true};
    for (uint32_t i = 0; i < count; i++)
        restated.operands[i] = operand_find(builder, instruction.operands[i],
                                            i == 2 ? WIDTH_BOOL : width_of(instruction.type));
    uint64_t written = registers_written(instruction);
    registers_release(builder, registers_read(instruction, count) & (~live | written));
    if (instruction.opcode == OPCODE_STORE) {
        restated.operands[1] = access_find(builder->program->input_count + instruction.target);
        return restated;
    }
    if (instruction.opcode == OPCODE_LOAD)
        restated.operands[1] = access_find(instruction.operands[0]);
    restated.target = register_take(builder, instruction.target, width_of(instruction.result_type));
    registers_release(builder, written & ~live);
    return restated;
}

static void result_keep(struct builder *builder, struct instruction store)
{
    struct image_operand operand = operand_find(builder, store.operands[0], width_of(store.type));
    if (store.target == RESULT_MASK) {
        builder->mask = operand;
    } else {
        builder->source = operand;
        builder->sums_floats = dtype_is_float(store.type);
    }
}

/* A sum of floats keeps its partial folds in two more registers, which are the target. */
static struct image_instruction accumulation_make(struct builder *builder)
{
    uint16_t folds = builder->sizes.file_bytes;
    builder->sizes.file_bytes += builder->sums_floats ? 2 * WIDE_REGISTER_BYTES : 0;
    return (struct image_instruction){FORM_ACCUMULATE, folds, {builder->source, builder->mask}};
}

/* Returns the end of the restated instructions. */
static struct image_instruction *
instructions_restate(struct builder *builder, struct image_instruction *next, bool accumulates)
{
    const struct program *program = builder->program;
    uint64_t live_after[PROGRAM_MAX_INSTRUCTIONS];
    live_registers_find(program, live_after);
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        struct instruction one = program->instructions[i];
        if (accumulates && one.opcode == OPCODE_STORE) {
            result_keep(builder, one);
            continue;
        }
        bool absorbs = i + 1 < program->instruction_count &&
                       comparison_absorb(&one, program->instructions[i + 1], live_after[i + 1]);
        i += absorbs;
        *next++ = instruction_restate(builder, one, opcode_operand_count(one.opcode) + absorbs,
                                      live_after[i]);
    }
    *next++ = accumulates ? accumulation_make(builder) : (struct image_instruction){FORM_STOP};
    return next;
}

struct image_sizes image_build(void *image, const struct program *program, bool accumulates)
{
    uint32_t offset = access_find(program->input_count + PROGRAM_MAX_RESULTS).offset;
    struct image_instruction *first = (struct image_instruction *)((char *)image + offset);
    struct builder builder = {
        program, image, {offset + (program->instruction_count + 1) * sizeof *first, offset}};
    memset(image, 0, builder.sizes.bytes);
    builder.all_true.offset = builder.mask.offset = constant_add(&builder, WIDTH_BOOL, true);
    const struct image_instruction *end = instructions_restate(&builder, first, accumulates);

    /* With an odd number of vectors in a file, neighbouring threads use different banks. */
    struct image_sizes sizes = builder.sizes;
    sizes.file_bytes |= VECTOR_BYTES;
    for (; first < end; first++)
        operands_complete(first, sizes);
    sizes.block_threads = EVALUATION_THREADS;
    while (sizes.bytes + sizes.block_threads * sizes.file_bytes > MAX_SHARED_BYTES)
        sizes.block_threads /= 2;
    assert(sizes.block_threads > 0);
    return sizes;
}
