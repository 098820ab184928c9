#include "cuda/group/plan.h"

#include "base/arithmetic.h"
#include "cuda/bin_estimate.h"

/* Each sum has a word for its carries. */
static uint32_t slot_words(const struct cell_layout *layout)
{
    return layout->words + (layout->limbs != 0) + (layout->squares != 0);
}

static uint64_t slots_bytes(uint64_t slots, uint32_t words)
{
    return (slots + WARP_THREADS) * words * sizeof(uint32_t);
}

uint64_t slots_that_fit(const struct cell_layout *layout, uint64_t bytes)
{
    return bytes / sizeof(uint32_t) / slot_words(layout) - WARP_THREADS;
}

static struct slot_plan slots_plan(const struct group_pass *pass, uint64_t bytes,
                                   uint64_t block_places)
{
    uint32_t words = slot_words(&pass->layout);
    uint64_t slots = lesser(slots_that_fit(&pass->layout, bytes), greater(block_places, 1));
    if (pass->cells > slots) {
        uint64_t owned = bytes / sizeof(uint32_t) / (words + 1) - WARP_THREADS;
        return (struct slot_plan){(uint32_t)power_floor(lesser(owned, block_places / 4)), 0, true,
                                  words + 1};
    }
    /* Each slot ends with atomics on device memory, which its places must repay. */
    uint64_t copies =
        lesser(lesser(slots, block_places / 64) / greater(pass->cells, 1), WARP_THREADS);
    uint32_t copies_log = log2_ceiling(power_floor(copies));
    return (struct slot_plan){pass->cells << copies_log, copies_log, false, words};
}

static struct axis_plan axis_plan_make(const struct binning *binning, uint32_t dtype)
{
    if (binning_compares_integers(binning, dtype))
        return (struct axis_plan){0};
    if (!dtype_fits_float32(dtype))
        return (struct axis_plan){sizeof(double)};
    if (bins_can_be_estimated(binning))
        return (struct axis_plan){sizeof(float), 0, (float)binning->low, (float)binning->scale};
    /* An estimate in float64 costs less than a search in float32. */
    return (struct axis_plan){binning->scale != 0 ? sizeof(double) : sizeof(float)};
}

/* Gives shared memory to the edges of each axis that fits, and returns the bytes taken. */
static uint32_t axes_plan(struct group_launch *launch, uint64_t most_bytes)
{
    uint32_t taken = 0;
    for (uint32_t axis = 0; axis < launch->group.axis_count; axis++) {
        const struct binning *binning = &launch->group.binnings[axis];
        struct axis_plan plan = axis_plan_make(
            binning, group_coordinates(&launch->launch.job, &launch->group, axis)->dtype);
        uint64_t words = divide_up((binning->bins + UINT64_C(1)) * plan.entry_size, sizeof words);
        if (taken + words * sizeof words > most_bytes)
            continue;
        plan.offset = taken;
        launch->axes[axis] = plan;
        taken += words * sizeof words;
    }
    return taken;
}

uint32_t block_plan(struct group_launch *launch, uint64_t most_bytes, uint64_t block_places)
{
    const struct group_pass *pass = &launch->pass;
    /* A slot for every cell saves more than edges in shared memory do. */
    uint64_t all_cells = slots_bytes(pass->cells, slot_words(&pass->layout));
    uint64_t spare = all_cells <= most_bytes ? most_bytes - all_cells : most_bytes;
    launch->shared_edge_bytes = axes_plan(launch, lesser(spare, MAX_TABLE_BYTES));
    launch->plan = slots_plan(pass, most_bytes - launch->shared_edge_bytes, block_places);
    return launch->shared_edge_bytes + slots_bytes(launch->plan.slots, launch->plan.words);
}
