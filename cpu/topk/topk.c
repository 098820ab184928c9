/*
 * Top k. A worker sieves a block at a time against the bar of its own shortlist, so once that has
 * filled, ordinary data is only compared. A long row also has a shortlist in the job's scratch. Its
 * first piece starts that, its last writes it out, and each one between starts from its bar and
 * adds what it found.
 */
#include <assert.h>

#include "cpu/kernels.h"
#include "cpu/operand_fetch.h"
#include "cpu/topk/shortlist.h"
#include "cpu/topk/sieve.h"

/* The bar rises quickly at first, so blocks start short and double. */
#define SHORTEST_BLOCK 32
#define LONGEST_BLOCK 4096

static_assert(LONGEST_BLOCK <= MAX_BLOCK_LENGTH, "a block fits the workspace");
static_assert(SHORTLIST_BYTES(TOPK_MAX_K) <= sizeof((struct workspace *)0)->folded,
              "a worker's shortlist fits the memory that reductions fold in");

static void topk_prepare(struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    strategy->row_cost = 64 + 128 * job->topk->k;
    strategy_cut_slices(strategy, strategy_place_bytes(strategy) + 2);
    strategy->table_pieces = job->walk.count > strategy->piece_length;
}

static uint64_t topk_scratch_bytes(const struct cpu_strategy *strategy)
{
    return strategy->table_pieces ? SHORTLIST_BYTES(strategy->job->topk->k) : 0;
}

/* No position in the block is lower than this. */
static uint64_t block_least_position(const struct job *job, const struct region *block)
{
    if (!(job->flags & JOB_TRANSPOSED))
        return block->first;
    uint64_t unit = 1, last = block->first + block->length - 1;
    for (uint32_t i = 0; i + 1 < job->walk.rank; i++) {
        uint64_t next = unit * job->walk.extents[i];
        if (block->first / next == last / next)
            break;
        unit = next;
    }
    return (uint64_t)shape_offset(&job->walk, job->topk->position_strides,
                                  block->first / unit * unit);
}

static void block_offer(const struct slice_context *context, const struct region *block,
                        struct shortlist *list)
{
    const struct job *job = context->strategy->job;
    struct sieve sieve = {.count = (uint32_t)block->length,
                          .size = dtype_size(job->source.dtype),
                          .ranking = job->topk->ranking,
                          .skips_nan = job->flags & JOB_SKIP_NAN && job->topk->ranking.infinity};
    bool any_can_pass =
        topk_limit(sieve.ranking, list->bar, block_least_position(job, block), &sieve.limit);
    /* A program runs at every place, because its warnings must not depend on the bar. */
    if (!any_can_pass && !job->program)
        return;
    struct workspace *workspace = context->workspace;
    if (job->mask.dtype)
        sieve.mask = operand_fetch(job, &workspace->evaluator, &job->mask, block, workspace->other);
    sieve.elements =
        operand_fetch(job, &workspace->evaluator, &job->source, block, workspace->source);
    uint16_t passed[LONGEST_BLOCK];
    uint32_t count = any_can_pass ? context->strategy->kernels->sieve(&sieve, passed) : 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t raw =
            element_read((uint64_t)sieve.elements + (uint64_t)passed[i] * sieve.size, sieve.size);
        uint64_t position = block->first + passed[i];
        if (job->flags & JOB_TRANSPOSED)
            position = (uint64_t)shape_offset(&job->walk, job->topk->position_strides, position);
        /* A client may have changed the element since it passed. */
        if (!(sieve.skips_nan && element_is_nan_64(sieve.ranking, raw)))
            shortlist_offer(list, topk_hit(sieve.ranking, raw, position));
    }
}

static void places_offer(const struct slice_context *context, struct region block, uint64_t first,
                         uint64_t end, struct shortlist *list)
{
    uint64_t most = SHORTEST_BLOCK;
    for (block.first = first; block.first < end; block.first += block.length) {
        block.length = lesser(end - block.first, most);
        block_offer(context, &block, list);
        most = lesser(4 * most, LONGEST_BLOCK);
    }
}

/* The last k places go first. Otherwise each element of rising data would beat the bar. */
static struct shortlist *region_select(const struct slice_context *context,
                                       const struct region *region, struct hit bar)
{
    struct shortlist *list = (void *)context->workspace->folded;
    shortlist_start(list, (uint32_t)context->strategy->job->topk->k, bar);
    uint64_t end = region->first + region->length;
    if (region->length > 2 * (uint64_t)list->k + SHORTEST_BLOCK) {
        places_offer(context, *region, end - list->k, end, list);
        shortlist_trim(list);
        end -= list->k;
    }
    places_offer(context, *region, region->first, end, list);
    return list;
}

static void row_write(const struct job *job, uint64_t row, struct shortlist *list)
{
    const struct topk_job topk = *job->topk;
    uint64_t values =
        topk.values.address + (uint64_t)shape_offset(&job->rows, topk.values.row_strides, row);
    uint64_t positions = topk.positions.address +
                         (uint64_t)shape_offset(&job->rows, topk.positions.row_strides, row);
    shortlist_sort(list);
    for (uint32_t i = 0; i < list->k; i++)
        topk_write(&topk, values, positions, i, i < list->count ? list->hits[i] : hit_missing());
}

static void topk_run_whole(struct slice_context *context, const struct region *region)
{
    row_write(context->strategy->job, region->row, region_select(context, region, hit_missing()));
}

/* Takes the row's last piece first, for the same reason as region_select(). */
static void piece_select(struct slice_context *context, struct split_region *split, uint64_t index,
                         struct shortlist *shared)
{
    uint64_t count = split->pieces - 2;
    struct region part =
        region_part(&split->region, (index + count - 1) % count, context->strategy->piece_length);
    pthread_mutex_lock(&split->lock);
    struct hit bar = shared->bar;
    pthread_mutex_unlock(&split->lock);
    struct shortlist *own = region_select(context, &part, bar);
    shortlist_trim(own);
    pthread_mutex_lock(&split->lock);
    for (uint32_t i = 0; i < own->count; i++)
        shortlist_offer(shared, own->hits[i]);
    if (own->count == own->k)
        shortlist_trim(shared);
    pthread_mutex_unlock(&split->lock);
}

static void topk_run_piece(struct slice_context *context, struct split_region *split,
                           uint64_t piece)
{
    const struct job *job = context->strategy->job;
    struct shortlist *shared = (void *)job->scratch;
    if (piece == 0)
        shortlist_start(shared, (uint32_t)job->topk->k, hit_missing());
    else if (piece + 1 < split->pieces)
        piece_select(context, split, piece - 1, shared);
    else
        row_write(job, split->region.row, shared);
}

const struct cpu_job_kind cpu_topk_kind = {
    .prepare = topk_prepare,
    .scratch_bytes = topk_scratch_bytes,
    .run_whole = topk_run_whole,
    .run_piece = topk_run_piece,
};
