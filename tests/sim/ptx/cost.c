/*
 * What a launch would cost a GPU, as far as the PTX shows. Instructions are counted once for a
 * warp, whether or not their guard holds, since each takes a turn of the scheduler either way.
 *
 * A load does not stall its warp until something reads the result. The bytes that a warp asks for
 * between two such stalls are in flight together.
 */
#include <stdlib.h>

#include "tests/sim/ptx/machine.h"

enum {
    SECTOR_BYTES = 32,
    /* The assembler expands these in line, by Newton's method. */
    DIVISION_INSTRUCTIONS = 18,
    DIVISION_FLOAT64_OPERATIONS = 9,
};

/* For each row, the number of the last burst of loads that it waited for. */
static uint64_t *row_bursts, burst = 1;
static uint32_t row_capacity;

static bool is_float64(struct type type)
{
    return type.kind == KIND_FLOAT && type.bits == 64;
}

static bool divides(const struct instruction *instruction)
{
    enum opcode opcode = instruction->opcode;
    return opcode == OP_DIV || opcode == OP_REM || opcode == OP_SQRT || opcode == OP_RCP;
}

static bool only_renames(const struct instruction *instruction)
{
    enum opcode opcode = instruction->opcode;
    bool narrows = opcode == OP_CVT && instruction->type.kind != KIND_FLOAT &&
                   instruction->source.kind != KIND_FLOAT &&
                   instruction->type.bits <= instruction->source.bits;
    return opcode == OP_MOV || opcode == OP_PACK || opcode == OP_UNPACK || opcode == OP_CVTA ||
           narrows;
}

/* About how many machine instructions this becomes. Integers and selections have 32 bits there. */
static uint32_t instruction_weight(const struct instruction *instruction)
{
    bool modifies_operand = instruction->unit == UNIT_FLOAT &&
                            (instruction->opcode == OP_ABS || instruction->opcode == OP_NEG);
    if (only_renames(instruction) || modifies_operand || instruction->unit == UNIT_LOGIC)
        return 0;
    if (divides(instruction))
        return DIVISION_INSTRUCTIONS;
    bool splits = instruction->unit == UNIT_INTEGER || instruction->opcode == OP_SELP ||
                  (instruction->unit == UNIT_COMPARE && instruction->source.kind != KIND_FLOAT);
    if (!splits || instruction->source.bits < 64)
        return 1;
    return instruction->opcode >= OP_MUL && instruction->opcode <= OP_MAD_WIDE ? 3 : 2;
}

static uint32_t float64_weight(const struct instruction *instruction)
{
    bool computes = instruction->unit == UNIT_FLOAT || instruction->unit == UNIT_CONVERT ||
                    instruction->unit == UNIT_COMPARE;
    if (!computes || !(is_float64(instruction->type) || is_float64(instruction->source)))
        return 0;
    return divides(instruction) ? DIVISION_FLOAT64_OPERATIONS : instruction_weight(instruction);
}

uint64_t kernel_weight(const struct kernel *kernel)
{
    uint64_t weight = 0;
    for (uint32_t index = 0; index < kernel->code_count; index++)
        weight += instruction_weight(&kernel->code[index]);
    return weight;
}

void cost_start(const struct kernel *kernel)
{
    if (kernel->row_count <= row_capacity)
        return;
    free(row_bursts);
    row_bursts = sim_allocate(kernel->row_count * sizeof *row_bursts);
    sim_kept_bytes += (kernel->row_count - row_capacity) * sizeof *row_bursts;
    row_capacity = kernel->row_count;
}

void cost_stall(struct warp *warp)
{
    struct traffic *traffic = warp->block->launch->traffic;
    traffic->stalls += warp->awaited_bytes > 0;
    traffic->awaited_bytes += warp->awaited_bytes;
    warp->awaited_bytes = 0;
    burst++;
}

static bool operands_are_awaited(const struct instruction *instruction, int first)
{
    for (int index = first; index < instruction->operand_count; index++)
        if (row_bursts[instruction->operand[index]] == burst)
            return true;
    return false;
}

static void destinations_mark(const struct instruction *instruction, int count, bool is_awaited)
{
    for (int index = 0; index < count; index++)
        row_bursts[instruction->operand[index]] = is_awaited ? burst : 0;
}

static uint64_t lane_address(const struct warp *warp, const struct instruction *instruction,
                             int operand, uint32_t lane)
{
    return operand_row(warp, instruction, operand)[lane] + instruction->offset;
}

/* A warp remembers its last few runs of prefetched sectors. */
static void prefetch_remember(struct warp *warp, const struct instruction *instruction,
                              uint32_t active)
{
    uint64_t start = lane_address(warp, instruction, 0, __builtin_ctz(active));
    if (warp->prefetched[warp->last_prefetched].end != start) {
        warp->last_prefetched = (warp->last_prefetched + 1) % COUNT_OF(warp->prefetched);
        warp->prefetched[warp->last_prefetched].start = start;
    }
    warp->prefetched[warp->last_prefetched].end =
        lane_address(warp, instruction, 0, 31 - __builtin_clz(active)) + SECTOR_BYTES;
}

static bool address_was_prefetched(const struct warp *warp, uint64_t address)
{
    for (size_t index = 0; index < COUNT_OF(warp->prefetched); index++)
        if (address >= warp->prefetched[index].start && address < warp->prefetched[index].end)
            return true;
    return false;
}

/* What a warp has prefetched is in flight then, and not again when the warp loads it. */
static void loads_follow(struct warp *warp, const struct instruction *instruction, uint32_t active)
{
    uint32_t lanes = __builtin_popcount(active);
    bool loads = instruction->unit == UNIT_LOAD;
    int destinations = loads || instruction->opcode == OP_UNPACK ? instruction->vector : 1;
    if (only_renames(instruction)) {
        destinations_mark(instruction, destinations,
                          operands_are_awaited(instruction, destinations));
        return;
    }
    if (operands_are_awaited(instruction, loads ? destinations : 0))
        cost_stall(warp);
    if (instruction->opcode == OP_PREFETCH) {
        prefetch_remember(warp, instruction, active);
        warp->awaited_bytes += lanes * SECTOR_BYTES;
    } else if (loads && instruction->space <= SPACE_GLOBAL) {
        destinations_mark(instruction, destinations, true);
        uint64_t address = lane_address(warp, instruction, destinations, __builtin_ctz(active));
        if (!address_was_prefetched(warp, address))
            warp->awaited_bytes += lanes * instruction->vector * instruction->type.bits / 8;
    }
}

void cost_count(struct warp *warp, const struct instruction *instruction, uint32_t active)
{
    struct traffic *traffic = warp->block->launch->traffic;
    traffic->instructions += instruction_weight(instruction);
    if (!active)
        return;
    traffic->float64_operations += float64_weight(instruction);
    loads_follow(warp, instruction, active);
}
