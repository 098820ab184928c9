/*
 * Control flow within a warp. Every lane has its own position. The lanes furthest behind run
 * together until they part, stop or catch up with others, which reconverges them. Correctness does
 * not rest on that order: a warp-synchronous instruction holds its lanes until all have arrived.
 */
#include <stdio.h>

#include "tests/sim/ptx/machine.h"

const char *warp_describe(const struct warp *warp, const struct instruction *instruction,
                          uint32_t lane)
{
    static char text[512];
    const struct block *block = warp->block;
    snprintf(text, sizeof text, "kernel %s, PTX line %u, block (%u,%u,%u), thread %u",
             block->launch->kernel->name, instruction->line, block->index[0], block->index[1],
             block->index[2], warp->index * LANES + lane);
    return text;
}

static const struct instruction *lane_instruction(const struct warp *warp, uint32_t lane)
{
    return &warp->block->launch->kernel->code[warp->position[lane]];
}

INLINE void lanes_move(struct warp *warp, uint32_t lanes, uint32_t position)
{
    for (uint32_t lane = 0; lane < LANES; lane++)
        warp->position[lane] = lanes >> lane & 1 ? position : warp->position[lane];
}

/* The least position among `lanes`, or UINT32_MAX. */
INLINE uint32_t lanes_earliest(const struct warp *warp, uint32_t lanes)
{
    uint32_t earliest = UINT32_MAX;
    for (uint32_t lane = 0; lane < LANES; lane++) {
        uint32_t position = warp->position[lane] | ((lanes >> lane & 1) - 1);
        earliest = position < earliest ? position : earliest;
    }
    return earliest;
}

INLINE uint32_t lanes_at(const struct warp *warp, uint32_t position)
{
    uint32_t lanes = 0;
    for (uint32_t lane = 0; lane < LANES; lane++)
        lanes |= (uint32_t)(warp->position[lane] == position) << lane;
    return lanes;
}

INLINE bool lanes_agree(const struct warp *warp, const struct instruction *instruction,
                        uint32_t lanes)
{
    uint32_t differing = 0;
    for (uint32_t lane = 0; lane < LANES; lane++)
        differing |= (uint32_t)(collective_members(warp, instruction, lane) != lanes) << lane;
    return !(differing & lanes);
}

/* Members meet at one instruction, except that any bar.warp.sync meets any other. */
static bool members_arrived(const struct warp *warp, uint32_t first, uint32_t members)
{
    const struct instruction *meeting = lane_instruction(warp, first);
    if (members & ~warp->waiting)
        return false;
    FOR_EACH_LANE(lane, members) {
        const struct instruction *own = lane_instruction(warp, lane);
        bool barriers = own->opcode == OP_WARP_BARRIER && meeting->opcode == OP_WARP_BARRIER;
        if ((own != meeting && !barriers) || collective_members(warp, own, lane) != members)
            return false;
    }
    return true;
}

static void lanes_meet(struct warp *warp, const struct instruction *instruction, uint32_t arriving)
{
    warp->waiting |= arriving;
    FOR_EACH_LANE(lane, arriving) {
        if (!(warp->waiting >> lane & 1))
            continue;
        uint32_t members = collective_members(warp, instruction, lane);
        if (!(members >> lane & 1))
            sim_abort("%s: the mask 0x%08x leaves out the lane that uses it",
                      warp_describe(warp, instruction, lane), members);
        if (!members_arrived(warp, lane, members))
            continue;
        collective_execute(warp, instruction, members);
        warp->waiting &= ~members;
        FOR_EACH_LANE(member, members)
            warp->position[member]++;
    }
}

static void lanes_branch_indexed(struct warp *warp, const struct instruction *instruction,
                                 uint32_t lanes)
{
    const struct instruction *table = &warp->block->launch->kernel->code[instruction->target];
    FOR_EACH_LANE(lane, lanes) {
        uint32_t index = operand_row(warp, instruction, 0)[lane];
        if (index >= table->target - instruction->target - 1)
            sim_abort("%s: branch index %u is out of range", warp_describe(warp, instruction, lane),
                      index);
        warp->position[lane] = table[1 + index].target;
    }
}

/* Carries out an instruction after which `lanes`, whose positions name it, go their own way. */
static void lanes_divert(struct warp *warp, const struct instruction *instruction, uint32_t lanes)
{
    if (instruction->unit == UNIT_COLLECTIVE) {
        lanes_meet(warp, instruction, lanes);
    } else if (instruction->opcode == OP_BRANCH) {
        lanes_move(warp, lanes, instruction->target);
    } else if (instruction->opcode == OP_BRANCH_INDEXED) {
        lanes_branch_indexed(warp, instruction, lanes);
    } else if (instruction->opcode == OP_EXIT) {
        warp->alive &= ~lanes;
    } else if (instruction->opcode == OP_TRAP) {
        sim_log("%s: trap", warp_describe(warp, instruction, __builtin_ctz(lanes)));
        warp->block->fault = PTX_TRAPPED;
    } else {
        warp->parked |= lanes;
    }
}

static unit_function *const units[] = {
    [UNIT_INTEGER] = integer_execute, [UNIT_CARRY] = carry_execute,
    [UNIT_FLOAT] = float_execute,     [UNIT_CONVERT] = convert_execute,
    [UNIT_COMPARE] = compare_execute, [UNIT_LOGIC] = logic_execute,
    [UNIT_MOVE] = move_execute,       [UNIT_LOAD] = load_execute,
    [UNIT_STORE] = store_execute,     [UNIT_ATOMIC] = atomic_execute,
};

/* Runs `lanes` from `position` for as long as they stay together and behind `others`. */
INLINE void lanes_run(struct warp *warp, uint32_t lanes, uint32_t position, uint32_t others)
{
    const struct instruction *code = warp->block->launch->kernel->code;
    bool counts = warp->block->launch->traffic;
    while (position < others && !warp->block->fault) {
        const struct instruction *instruction = &code[position++];
        uint32_t guard = warp->rows[instruction->guard][0];
        uint32_t active = lanes & (instruction->guard_negated ? ~guard : guard);
        if (counts)
            cost_count(warp, instruction, active);
        if (!active || instruction->unit == UNIT_NOTHING)
            continue;
        if (instruction->unit < UNIT_NOTHING) {
            units[instruction->unit](warp, instruction, active);
        } else if (instruction->opcode == OP_BRANCH && active == lanes) {
            position = instruction->target;
        } else if (instruction->unit == UNIT_COLLECTIVE && lanes_agree(warp, instruction, active)) {
            collective_execute(warp, instruction, active);
        } else {
            lanes_move(warp, active, position - 1);
            lanes_divert(warp, instruction, active);
            lanes &= ~active;
            break;
        }
    }
    lanes_move(warp, lanes, position);
}

static void stall_check(const struct warp *warp)
{
    if (warp->waiting) {
        uint32_t lane = __builtin_ctz(warp->waiting);
        const struct instruction *instruction = lane_instruction(warp, lane);
        sim_abort("%s: the mask 0x%08x names absent lanes", warp_describe(warp, instruction, lane),
                  collective_members(warp, instruction, lane));
    }
    if (warp->parked) {
        uint32_t lane = __builtin_ctz(warp->parked);
        if (warp->parked & ~lanes_at(warp, warp->position[lane]))
            sim_abort("%s: lanes of one warp wait at different barriers",
                      warp_describe(warp, lane_instruction(warp, lane), lane));
    }
}

VECTORISED void warp_run(struct warp *warp)
{
    for (uint32_t ready; (ready = warp->alive & ~warp->waiting & ~warp->parked);) {
        uint32_t position = lanes_earliest(warp, ready);
        uint32_t lanes = ready & lanes_at(warp, position);
        lanes_run(warp, lanes, position, lanes_earliest(warp, ready & ~lanes));
        if (warp->block->fault)
            return;
    }
    if (warp->block->launch->traffic)
        cost_stall(warp);
    stall_check(warp);
}
