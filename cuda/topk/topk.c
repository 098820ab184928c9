/*
 * Top k. Each warp makes an ordered list of the best of one chunk of a row, and the lists are then
 * merged in pairs. A row that outlasts a slice carries its best k so far in the job's scratch.
 */
#include "base/arithmetic.h"
#include "cuda/row_group.h"
#include "cuda/slice.h"
#include "cuda/topk/launch.h"

/* The lists go back and forth between two parts of the channel's scratch, each of this many hits.
 */
#define SCRATCH_HITS (MAX_CELL_BYTES / sizeof(struct hit))

static_assert(MAX_STATES * sizeof(struct state) >= MAX_CELL_BYTES, "the states hold lists too");

/* With a greater k, a warp has no room to drop any hit, and only sorts a chunk that fits. */
#define MAX_SIEVED_K (BLOCK_HITS / 2)

static void topk_choose(struct strategy *strategy, const struct tuning *tuning,
                        const struct job *job)
{
    uint64_t k = job->topk->k;
    uint64_t time_as_bytes = k > MAX_SIEVED_K ? 1024 : job->walk.rank > 1 ? 32 : 8 + k / 16;
    /* Merging an odd number of lists can take up to twice their room. */
    uint64_t most = k > MAX_SIEVED_K ? SCRATCH_HITS / 2 : MAX_TYPED_PLACES;
    strategy->slice_places =
        places_that_fit(tuning, traffic_of_inputs(job, false), time_as_bytes, 1, most);
    strategy->row_places = ROUND_PLACES + 4 * k;
    strategy->max_rows = SCRATCH_HITS / greater(k, 8);
}

static uint64_t topk_scratch_bytes(const struct strategy *strategy, const struct job *job)
{
    return job->walk.count > strategy->slice_places ? job->topk->k * sizeof(struct hit) : 0;
}

/* A chunk is long enough for its bar to pay, and there are few enough for their lists to fit. */
static uint64_t chunk_places(const struct gpu_job *gpu_job, const struct slice_scope *scope,
                             uint64_t room)
{
    uint64_t k = gpu_job->job->topk->k;
    if (k > MAX_SIEVED_K)
        return BLOCK_HITS;
    uint64_t share = scope->rows * scope->places / gpu_job->tuning.warps;
    uint64_t places = power_ceiling(greater(share, 32 * room));
    while (places < scope->places &&
           scope->rows * power_ceiling(divide_up(scope->places, places)) * k > SCRATCH_HITS)
        places *= 2;
    return places;
}

static void chunks_select(const struct gpu_job *gpu_job, struct gpu_slice *slice,
                          const struct slice_scope *scope, struct topk_launch *launch)
{
    uint64_t k = launch->topk.k;
    launch->room = lesser(power_ceiling(2 * greater(k, WARP_THREADS)), BLOCK_HITS);
    launch->chunk_places = chunk_places(gpu_job, scope, launch->room);
    uint32_t chunks = greater(divide_up(scope->places, launch->chunk_places), 1);
    launch->launch.chunks = chunks;
    launch->to = chunks == 1 && !launch->carry ? (struct hit_lists){0, 1, k}
                                               : (struct hit_lists){scratch_address(slice, cells),
                                                                    chunks, lesser(k, BLOCK_HITS)};
    uint32_t warps = lesser(BLOCK_HITS / launch->room, BLOCK_THREADS / WARP_THREADS);
    slice_launch_blocks(slice, KERNEL_TOPK_SELECT, launch,
                        divide_up((uint64_t)scope->rows * chunks, warps), warps * WARP_THREADS, 0);
}

/* Merges the lists that the last launch made into `count` of `width` hits. */
static void lists_merge(struct gpu_slice *slice, struct topk_launch *launch, uint32_t count,
                        uint32_t width, bool finishes)
{
    uint64_t cells = scratch_address(slice, cells);
    uint64_t other = launch->to.address == cells ? scratch_address(slice, states) : cells;
    uint64_t hits = (uint64_t)launch->launch.rows * count * width;
    assert(finishes || hits <= SCRATCH_HITS);
    launch->from = launch->to;
    launch->to = (struct hit_lists){finishes ? 0 : other, count, width};
    slice_launch_blocks(slice, KERNEL_TOPK_MERGE, launch, divide_up(hits, BLOCK_THREADS),
                        BLOCK_THREADS, 0);
}

static void topk_issue(struct gpu_job *gpu_job, struct gpu_slice *slice, struct slice_scope *scope)
{
    struct topk_launch launch = {.topk = *gpu_job->job->topk};
    row_group_begin_slice(gpu_job, slice, scope, &launch.launch);
    uint32_t k = launch.topk.k;
    uint64_t carry = scope->first && scope->last ? 0 : gpu_job->job->scratch;
    assert(!carry || scope->rows == 1);
    if (carry && scope->first)
        slice_fill(slice, carry, 0xff, k * sizeof(struct hit)); /* These are missing hits. */
    launch.carry = carry;
    chunks_select(gpu_job, slice, scope, &launch);

    launch.carry = 0;
    while (launch.to.count > 1) {
        uint32_t count = divide_up(launch.to.count, 2);
        bool finishes = count == 1 && !carry;
        lists_merge(slice, &launch, count, finishes ? k : lesser(UINT64_C(2) * launch.to.width, k),
                    finishes);
    }
    launch.carry = carry;
    if (carry)
        lists_merge(slice, &launch, 1, k, scope->last);
    if (!scope->last)
        slice_copy(slice, carry, launch.to.address, k * sizeof(struct hit));
    row_group_end_slice(gpu_job, scope);
}

const struct gpu_job_kind gpu_topk_kind = {.choose = topk_choose,
                                           .scratch_bytes = topk_scratch_bytes,
                                           .issue = topk_issue,
                                           .retire = row_group_retire};
