/*
 * Runs a grid: its blocks one after another in a seeded order, and each block's warps from barrier
 * to barrier. A warp that exits hands its registers to the next, so they stay in the host's cache.
 */
#include <stdlib.h>
#include <string.h>

#include "tests/sim/ptx/machine.h"

enum {
    MAX_WARPS = PTX_MAX_THREADS / LANES
};

/* Storage for a warp's rows and local memory. It is kept from launch to launch. */
struct frame {
    void *allocation;
    size_t capacity;
    row *rows;
    bool prepared; /* holds the rows that are the same throughout this launch */
    const struct warp *owner;
};

static struct frame frames[MAX_WARPS];
static struct block block;

static void row_fill(uint64_t *values, uint64_t value)
{
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = value;
}

static uint32_t dynamic_shared_start(const struct kernel *kernel)
{
    return round_up(kernel->shared_bytes, 16);
}

static void frame_prepare(struct frame *frame, const struct launch *launch)
{
    const struct kernel *kernel = launch->kernel;
    size_t size = kernel->row_count * sizeof(row) + (size_t)LANES * kernel->local_bytes;
    if (size > frame->capacity) {
        free(frame->allocation);
        frame->allocation = sim_allocate(size + sizeof(row));
        sim_kept_bytes += size - frame->capacity;
        frame->capacity = size;
        frame->rows = (row *)round_up((uintptr_t)frame->allocation, sizeof(row));
    }
    row *rows = frame->rows;
    for (uint32_t index = 0; index < kernel->constant_count; index++)
        row_fill(rows[kernel->constants[index].row], kernel->constants[index].value);
    for (int axis = 0; axis < 3; axis++) {
        row_fill(rows[ROW_BLOCK_SIZE + axis], launch->block[axis]);
        row_fill(rows[ROW_GRID_SIZE + axis], launch->grid[axis]);
    }
    row_fill(rows[ROW_TRUE], UINT32_MAX);
    row_fill(rows[ROW_DYNAMIC_SHARED], dynamic_shared_start(kernel));
    for (uint64_t lane = 0, bit = 1; lane < LANES; lane++, bit *= 2) {
        rows[ROW_LANE][lane] = lane;
        rows[ROW_LANES_EQUAL][lane] = bit;
        rows[ROW_LANES_BELOW][lane] = bit - 1;
        rows[ROW_LANES_UP_TO][lane] = 2 * bit - 1;
        rows[ROW_LANES_ABOVE][lane] = ~(2 * bit - 1);
        rows[ROW_LANES_FROM][lane] = ~(bit - 1);
    }
    frame->prepared = true;
}

static void warp_start(struct warp *warp)
{
    const struct launch *launch = block.launch;
    struct frame *frame = frames;
    while (frame->owner && frame->owner->alive && frame->owner->rows == frame->rows)
        frame++;
    if (!frame->prepared)
        frame_prepare(frame, launch);
    frame->owner = warp;
    warp->rows = frame->rows;
    warp->local = (uint8_t *)(frame->rows + launch->kernel->row_count);
    for (int axis = 0; axis < 3; axis++)
        row_fill(warp->rows[ROW_BLOCK + axis], block.index[axis]);
    for (uint32_t lane = 0; lane < LANES; lane++) {
        uint32_t thread = warp->index * LANES + lane, line = thread / launch->block[0];
        warp->rows[ROW_THREAD][lane] = thread % launch->block[0];
        warp->rows[ROW_THREAD + 1][lane] = line % launch->block[1];
        warp->rows[ROW_THREAD + 2][lane] = line / launch->block[1];
    }
}

static const struct instruction *barrier_of(const struct warp *warp)
{
    return &block.launch->kernel->code[warp->position[__builtin_ctz(warp->parked)]];
}

static void barrier_leave(struct warp *warp, uint32_t arrived, uint32_t agreed)
{
    const struct instruction *barrier = barrier_of(warp);
    uint32_t lane = __builtin_ctz(warp->parked);
    if ((uint32_t)operand_row(warp, barrier, barrier->opcode != OP_BARRIER)[lane])
        sim_abort("%s: only barrier 0 is simulated", warp_describe(warp, barrier, lane));
    uint64_t *result = operand_row(warp, barrier, 0);
    bool holds = barrier->opcode == OP_BARRIER_AND ? agreed == arrived : agreed != 0;
    if (barrier->opcode == OP_BARRIER_COUNT)
        row_fill(result, agreed);
    else if (barrier->opcode != OP_BARRIER)
        predicate_commit(result, holds ? UINT32_MAX : 0, warp->parked);
    FOR_EACH_LANE(parked, warp->parked)
        warp->position[parked]++;
    warp->parked = 0;
}

/* Returns false when every thread has exited instead. */
static bool barrier_release(uint32_t warp_count)
{
    uint32_t arrived = 0, agreed = 0;
    for (struct warp *warp = block.warps; warp < block.warps + warp_count; warp++) {
        if (!warp->parked)
            continue;
        arrived += __builtin_popcount(warp->parked);
        agreed += __builtin_popcount(warp->parked & operand_predicate(warp, barrier_of(warp), 2));
    }
    for (struct warp *warp = block.warps; warp < block.warps + warp_count; warp++)
        if (warp->parked)
            barrier_leave(warp, arrived, agreed);
    block.epoch++;
    return arrived;
}

static void block_run(uint64_t *seed)
{
    const uint32_t *size = block.launch->block;
    uint32_t threads = size[0] * size[1] * size[2], warp_count = (threads + LANES - 1) / LANES;
    for (uint32_t index = 0; index < warp_count; index++) {
        uint32_t lanes = threads - index * LANES;
        block.warps[index] = (struct warp){
            .block = &block,
            .index = index,
            .alive = lanes < LANES ? (1U << lanes) - 1 : UINT32_MAX,
        };
    }
    block.first_epoch = ++block.epoch;
    do {
        uint64_t first = random_next(seed) >> 32;
        for (uint32_t turn = 0; turn < warp_count && !block.fault; turn++) {
            struct warp *warp = &block.warps[(first + turn) % warp_count];
            if (!warp->rows)
                warp_start(warp);
            warp_run(warp);
        }
    } while (!block.fault && barrier_release(warp_count));
}

/* A step that visits every block once. */
static uint64_t step_choose(uint64_t count, uint64_t *seed)
{
    for (;;) {
        uint64_t step = random_next(seed) % count + 1, divisor = step;
        for (uint64_t rest = count, next; rest; divisor = rest, rest = next)
            next = divisor % rest;
        if (divisor == 1)
            return step;
    }
}

enum ptx_fault launch_run(const struct launch *launch)
{
    const struct kernel *kernel = launch->kernel;
    block.launch = launch;
    block.fault = PTX_OK;
    block.shared_bytes = launch->dynamic_shared_bytes
                             ? dynamic_shared_start(kernel) + launch->dynamic_shared_bytes
                             : kernel->shared_bytes;
    memset(block.windows, 0, sizeof block.windows);
    for (struct frame *frame = frames; frame < frames + MAX_WARPS; frame++) {
        frame->prepared = false;
        frame->owner = NULL;
    }

    if (launch->traffic)
        cost_start(kernel);

    uint64_t seed = launch->seed;
    uint64_t count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    uint64_t step = step_choose(count, &seed), number = random_next(&seed) % count;
    for (uint64_t done = 0; done < count && !block.fault; done++) {
        number = (number + step) % count;
        block.index[0] = number % launch->grid[0];
        block.index[1] = number / launch->grid[0] % launch->grid[1];
        block.index[2] = number / launch->grid[0] / launch->grid[1];
        block_run(&seed);
    }
    footprint_collect(launch->footprint);
    return block.fault;
}
