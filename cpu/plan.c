#include "cpu/plan.h"

#include "cpu/kernels.h"

/* Far below EXACT_MAX_ADDITIONS, so that an exact sum needs no carry within a slice. */
#define MAX_SLICE_WORK (UINT64_C(1) << 24)

/* Rows up to this long leave too many lanes idle when they are reduced one at a time. */
#define SHORT_ROW 32

/* A job with fewer places is over before a prefetch arrives. */
#define PREFETCH_MIN_PLACES (16 * TILE_LENGTH)

static uint64_t shape_reach(const struct shape *shape, const int64_t *strides)
{
    uint64_t reach = 0;
    for (uint32_t i = 0; i < shape->rank; i++)
        reach += strides[i] > 0 ? (shape->extents[i] - 1) * (uint64_t)strides[i] : 0;
    return reach;
}

static bool rows_suit_lanes(const struct plan *plan)
{
    const struct job *job = plan->job;
    uint64_t row_stride = stride_distance(job->source.row_strides[0]);
    if (job->offsets.dtype || job->flags & JOB_TRANSPOSED ||
        job->reduce.recipe.needs & NEED_EXACT || job->walk.rank > 1 || job->walk.count == 0 ||
        job->rows.extents[0] == 1)
        return false;
    if (row_stride < stride_distance(job->source.strides[0]) && row_stride < LINE_BYTES)
        return true;
    uint64_t limit = plan->sums_only ? FOLD_STREAMS * plan->kernels->lanes : SHORT_ROW;
    return job->walk.count <= limit && job->rows.extents[0] >= 4;
}

static uint32_t needs_read_directly(const struct job *job)
{
    uint32_t products = job->second.dtype == job->source.dtype ? NEED_PRODUCTS : 0;
    uint32_t folds = NEED_SUM | NEED_DEVIATIONS | NEED_MAGNITUDES | NEED_SQUARES | products;
    uint32_t extrema = NEEDS_OF_EXTREMA;
    switch (job->source.dtype) {
    case DTYPE_FLOAT64:
        return folds | extrema | NEED_EXACT;
    case DTYPE_FLOAT32:
        return folds | extrema;
    case DTYPE_FLOAT16:
    case DTYPE_BFLOAT16:
        return job->reduce.recipe.needs & NEED_DEVIATIONS ? 0 : NEED_SUM;
    case DTYPE_INT32:
        return NEED_INTEGER_SUM | extrema | products;
    default:
        return NEED_INTEGER_SUM | extrema;
    }
}

/* Whether the memory just after any tile is mostly what the next tiles read. */
static bool source_is_nearly_dense(const struct job *job)
{
    const struct operand *source = &job->source;
    uint64_t line = job->walk.extents[0] * dtype_size(source->dtype);
    int64_t next = job->walk.rank > 1 ? source->strides[1] : source->row_strides[0];
    return source->strides[0] == dtype_size(source->dtype) &&
           (line >= 2 * STRIPE_BYTES || job->offsets.dtype ||
            (next > 0 && (uint64_t)next <= 2 * line));
}

/* Memory idles unless every pass over a tile prefetches its share of a later one. */
static uint32_t prefetch_rate(const struct plan *plan)
{
    const struct job *job = plan->job;
    uint32_t direct = plan->direct_needs, extrema = NEEDS_OF_EXTREMA;
    if (!source_is_nearly_dense(job) || job->walk.count * job->rows.count < PREFETCH_MIN_PLACES)
        return 0;
    uint32_t passes = (uint32_t)__builtin_popcount(direct & ~extrema) + ((direct & extrema) != 0) +
                      (direct == 0 || direct != job->reduce.recipe.needs);
    return (16 * dtype_size(job->source.dtype) + passes - 1) / passes;
}

/* Whether every operand of a nearly dense job can be read where it lies. */
static bool operands_lie_ready(const struct plan *plan)
{
    const struct job *job = plan->job;
    if (plan->across || job->walk.rank > 1 || job->flags & JOB_TRANSPOSED || job->mask.dtype)
        return false;
    return !job->second.dtype ||
           (job->reduce.recipe.needs == NEED_PRODUCTS && plan->direct_needs == NEED_PRODUCTS &&
            job->second.strides[0] == job->source.strides[0]);
}

static bool rows_share_vector(const struct plan *plan)
{
    const struct job *job = plan->job;
    uint64_t length = job->walk.count;
    return job->second.dtype == DTYPE_FLOAT32 && job->second.row_strides[0] == 0 &&
           !job->offsets.dtype && job->rows.extents[0] >= 4 && length <= TILE_LENGTH &&
           length_is_regular((uint32_t)length, plan->kernels->lanes);
}

/* Whether the job has a loop whose first pass reads each tile in order. */
static bool job_can_ascend(const struct plan *plan)
{
    uint32_t needs = plan->job->reduce.recipe.needs, rest = needs & ~NEEDS_OF_EXTREMA;
    if (plan->direct_needs != needs || dtype_size(plan->job->source.dtype) < 4)
        return false;
    return needs == NEED_SUM || needs == NEED_PRODUCTS || needs == NEED_INTEGER_SUM ||
           needs == NEED_EXACT || rest == NEEDS_OF_MOMENTS || (rest == 0 && needs != 0);
}

static void plan_reduction(struct plan *plan, enum prefetcher prefetcher)
{
    const struct job *job = plan->job;
    const struct operand *source = &job->source;
    uint32_t needs = job->reduce.recipe.needs;
    plan->direct_needs = plan->selective ? 0 : needs & needs_read_directly(job);
    plan->sums_only = !plan->selective && needs == NEED_SUM && source->dtype >= DTYPE_FLOAT32 &&
                      !(job->flags & JOB_WHOLE) && job->walk.rank == 1;
    plan->across = rows_suit_lanes(plan);
    plan->prefetch_rate = prefetch_rate(plan);
    plan->lies_ready = plan->prefetch_rate > 0 && operands_lie_ready(plan);
    plan->ascends = prefetcher == PREFETCHER_HARDWARE && job_can_ascend(plan);
    plan->dots_only = plan->lies_ready && rows_share_vector(plan);
    plan->source_end = source->address + shape_reach(&job->walk, source->strides) +
                       shape_reach(&job->rows, source->row_strides) + dtype_size(source->dtype);
    plan->row_cost = (plan->across ? 4 : 64) + 8 * job->reduce.output_count;
    if ((plan->across && plan->sums_only) || plan->dots_only)
        plan->row_cost = 2 * job->reduce.output_count;
    if (needs & NEED_EXACT)
        plan->row_cost += 4 * EXACT_LIMBS;
}

static void plan_histogram(struct plan *plan)
{
    const struct job *job = plan->job;
    plan->cells = job->histogram.binning.bins + HISTOGRAM_EXTRAS;
    plan->cell_bytes = job->second.dtype ? sizeof(struct exact) : sizeof(uint64_t);
    plan->table_is_large = (uint64_t)plan->cells * plan->cell_bytes > PRIVATE_TABLE_BYTES;
    plan->row_cost = 32 + (uint64_t)plan->cells * plan->cell_bytes / 8;
}

/* The memory that one more place brings into the cache. */
static uint64_t operand_traffic(const struct plan *plan, const struct operand *operand)
{
    if (!operand->dtype)
        return 0;
    uint64_t stride = stride_distance(operand->strides[0]);
    if (plan->across)
        stride = lesser(stride, stride_distance(operand->row_strides[0]));
    return greater(lesser(stride, LINE_BYTES), dtype_size(operand->dtype));
}

/* The bytes that a plain sum reads in about the time that this job spends on one place. */
static uint64_t place_weight(const struct plan *plan)
{
    const struct job *job = plan->job;
    uint64_t bytes = operand_traffic(plan, &job->source) + operand_traffic(plan, &job->second) +
                     operand_traffic(plan, &job->mask) + operand_traffic(plan, &job->destination);
    if (job->walk.rank > 1 && job->walk.extents[0] < LINE_BYTES)
        bytes += LINE_BYTES / greater(job->walk.extents[0], 1);
    if (job->kind == JOB_HISTOGRAM)
        return bytes + (job->second.dtype || plan->table_is_large ? 48
                        : job->histogram.binning.edges            ? 12
                                                                  : 4);
    if (plan->dots_only)
        return sizeof(float);
    if (job->kind != JOB_REDUCE)
        return greater(bytes, 1);
    uint64_t needs = (uint64_t)__builtin_popcount(job->reduce.recipe.needs);
    bool is_direct = plan->lies_ready && plan->direct_needs == job->reduce.recipe.needs;
    return greater(bytes, is_direct ? needs : 2 + 2 * needs);
}

void plan_init(struct plan *plan, const struct job *job, const struct kernels *kernels,
               uint64_t slice_bytes, enum prefetcher prefetcher)
{
    bool has_floats = dtype_is_float(job->source.dtype) || dtype_is_float(job->second.dtype);
    *plan = (struct plan){.job = job, .kernels = kernels};
    plan->selective = job->mask.dtype || (job->flags & JOB_SKIP_NAN && has_floats);
    if (job->kind == JOB_REDUCE)
        plan_reduction(plan, prefetcher);
    if (job->kind == JOB_HISTOGRAM)
        plan_histogram(plan);

    uint64_t group = plan->across || plan->dots_only ? lesser(job->rows.extents[0], GROUP_ROWS) : 1;
    uint64_t length = job->offsets.dtype ? job->walk.count / job->rows.count : job->walk.count;
    plan->slice_work =
        greater(lesser(slice_bytes / place_weight(plan), MAX_SLICE_WORK), TILE_LENGTH);
    plan->piece_length = greater(power_floor(plan->slice_work / group), TILE_LENGTH);
    plan->slice_rows = greater(plan->slice_work / (length + plan->row_cost) / group, 1) * group;
    if (plan->table_is_large || (plan->cells && job->walk.count > plan->piece_length))
        plan->table_pieces = lesser(plan->row_cost / plan->slice_work + 1, plan->cells);
}

uint64_t plan_work(const struct plan *plan)
{
    const struct job *job = plan->job;
    uint64_t places = job->walk.count * (job->offsets.dtype ? 1 : job->rows.count), work;
    if (__builtin_mul_overflow(job->rows.count, plan->row_cost, &work) ||
        __builtin_add_overflow(work, places, &work))
        return UINT64_MAX;
    return work;
}
