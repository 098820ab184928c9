#include "cuda/plan.h"

#include "base/arithmetic.h"

/* Below this length, most of a warp would idle in a vector kernel. */
#define VECTOR_MIN_PLACES 384

/* The least that one access moves, from device memory and over the bus. */
#define DEVICE_SECTOR_BYTES 32
#define HOST_SECTOR_BYTES 128

/* These keep a slice's states within the scratch memory, and its threads within 32 bits. */
#define MAX_VECTOR_PLACES ((uint64_t)MAX_STATES * 2 * TILE_LENGTH)
#define MAX_GENERAL_PLACES ((uint64_t)MAX_STATES * TILE_LENGTH / 2)
#define MAX_COPY_PLACES (UINT64_C(1) << 30)
#define MAX_SLICE_ROWS (UINT64_C(1) << 21)

static_assert(MAX_VECTOR_PLACES <= EXACT_MAX_ADDITIONS / 2, "exact sums are carried every slice");

/* What each place of a job costs. Even with a zero stride, it costs its own size. */
struct traffic {
    uint64_t bytes, device_bytes, host_bytes;
};

static void traffic_add(struct traffic *traffic, const struct operand *operand, bool columns)
{
    if (!operand->dtype)
        return;
    uint64_t size = dtype_size(operand->dtype);
    uint64_t distance = stride_distance(columns ? operand->row_strides[0] : operand->strides[0]);
    traffic->bytes += size;
    if (operand->host)
        traffic->host_bytes += greater(size, lesser(distance, HOST_SECTOR_BYTES));
    else
        traffic->device_bytes += greater(size, lesser(distance, DEVICE_SECTOR_BYTES));
}

static struct traffic job_traffic(const struct job *job, bool columns)
{
    struct traffic traffic = {0};
    traffic_add(&traffic, &job->source, columns);
    traffic_add(&traffic, &job->second, columns);
    traffic_add(&traffic, &job->mask, columns);
    if (job->kind == JOB_COPY || job->kind == JOB_FILL)
        traffic_add(&traffic, &job->destination, false);
    return traffic;
}

/*
 * `effort` is the time that the kernel spends on a place, as the bytes that would stream from
 * device memory meanwhile. `passes` is how often it reads the place.
 */
static uint64_t slice_places(const struct tuning *tuning, struct traffic traffic, uint64_t effort,
                             uint64_t passes, uint64_t most)
{
    uint64_t places = lesser(most, tuning->slice_bytes / greater(traffic.bytes, 1));
    places =
        lesser(places, tuning->device_bytes / (greater(traffic.device_bytes, effort) * passes));
    if (traffic.host_bytes)
        places = lesser(places, tuning->host_bytes / (traffic.host_bytes * passes));
    return greater(power_floor(places), TILE_LENGTH);
}

static bool operand_is_contiguous(const struct operand *operand)
{
    return operand->strides[0] == dtype_size(operand->dtype);
}

static bool job_has_plain_rows(const struct job *job)
{
    return job->walk.rank == 1 && !job->mask.dtype && operand_is_contiguous(&job->source);
}

static enum kernel vector_kernel(const struct job *job)
{
    uint32_t needs = job->reduce.recipe.needs, dtype = job->source.dtype;
    if (!job_has_plain_rows(job) || job->walk.count < VECTOR_MIN_PLACES)
        return KERNEL_END;
    if (needs & NEED_PRODUCTS &&
        (job->second.dtype != dtype || !operand_is_contiguous(&job->second)))
        return KERNEL_END;
    if (needs & (NEED_MIN | NEED_MAX) && job->flags & JOB_TRANSPOSED)
        return KERNEL_END;
    bool skips = job->flags & JOB_SKIP_NAN && dtype_is_float(dtype);
    return kernel_find_vector(dtype, needs | (skips ? NEED_NANS : 0));
}

static void reduce_plan(struct plan *plan, const struct tuning *tuning, const struct job *job)
{
    uint32_t needs = job->reduce.recipe.needs;
    uint64_t row_distance = stride_distance(job->source.row_strides[0]);
    plan->vector = vector_kernel(job);
    plan->columns = plan->vector == KERNEL_END && !job->offsets.dtype && job->rows.count > 1 &&
                    row_distance > 0 && row_distance < stride_distance(job->source.strides[0]);
    struct traffic traffic = job_traffic(job, plan->columns);
    if (plan->vector != KERNEL_END && !job->offsets.dtype) {
        plan->slice_places = slice_places(tuning, traffic, 4, 1, MAX_VECTOR_PLACES);
        plan->max_rows = MAX_STATES;
    } else {
        uint64_t effort = needs & NEED_EXACT ? 64 : needs & ~GENERAL_SUM_NEEDS ? 16 : 8;
        uint64_t passes = greater(__builtin_popcount(needs & FOLDED_NEEDS), 1);
        plan->slice_places = slice_places(tuning, traffic, effort, passes, MAX_GENERAL_PLACES);
    }
    plan->row_places = 8 + 8 * job->reduce.output_count;
    if (needs & NEED_EXACT) {
        plan->cell_bytes = sizeof(struct exact);
        plan->row_places += EXACT_LIMBS;
    }
}

bool job_has_few_bins(const struct job *job)
{
    return !job->second.dtype && job->histogram.binning.bins <= MAX_SHARED_BINS;
}

static void histogram_plan(struct plan *plan, const struct tuning *tuning, const struct job *job)
{
    /* At worst, all of a slice's atomics fall on one cell. */
    uint64_t effort = job->second.dtype ? 1024 : 512;
    if (job_has_few_bins(job)) {
        if (job_has_plain_rows(job) && !job->histogram.binning.edges)
            plan->vector = kernel_find_histogram(job->source.dtype);
        effort = job->histogram.binning.edges ? 64 : plan->vector == KERNEL_END ? 16 : 4;
    }
    plan->slice_places =
        slice_places(tuning, job_traffic(job, false), effort, 1, MAX_VECTOR_PLACES);
    plan->cell_bytes = (job->histogram.binning.bins + HISTOGRAM_EXTRAS) *
                       (job->second.dtype ? sizeof(struct exact) : sizeof(uint64_t));
    plan->row_places = 32 * plan->cell_bytes / effort + 1;
}

static void copy_plan(struct plan *plan, const struct tuning *tuning, const struct job *job)
{
    if (job->destination.host)
        plan->lane = LANE_DOWNLOAD;
    else if (job->source.host)
        plan->lane = LANE_UPLOAD;
    plan->slice_places = slice_places(tuning, job_traffic(job, false), 2, 1, MAX_COPY_PLACES);
}

struct plan plan_make(const struct tuning *tuning, const struct job *job)
{
    struct plan plan = {.lane = LANE_COMPUTE, .vector = KERNEL_END, .max_rows = MAX_SLICE_ROWS};
    if (job->kind == JOB_REDUCE)
        reduce_plan(&plan, tuning, job);
    else if (job->kind == JOB_HISTOGRAM)
        histogram_plan(&plan, tuning, job);
    else
        copy_plan(&plan, tuning, job);
    if (plan.cell_bytes)
        plan.max_rows = greater(MAX_CELL_BYTES / plan.cell_bytes, 1);
    return plan;
}

uint64_t plan_scratch_bytes(const struct plan *plan, const struct job *job)
{
    bool outlives = job->walk.count > plan->slice_places;
    if (job->kind == JOB_HISTOGRAM && (outlives || plan->cell_bytes > MAX_CELL_BYTES))
        return plan->cell_bytes;
    return 0;
}

static void divisors_make(struct divisor *divisors, const struct shape *shape)
{
    for (uint32_t i = 0; i + 1 < shape->rank; i++) {
        uint64_t extent = greater(shape->extents[i], 1), shift = log2_ceiling(extent);
        unsigned __int128 scaled = (unsigned __int128)SIGN_BIT << shift;
        divisors[i] = (struct divisor){(uint64_t)((scaled + extent - 1) / extent), shift};
    }
}

void launch_init(struct launch *launch, const struct job *job)
{
    *launch = (struct launch){.job = *job, .lane_stride = 1};
    divisors_make(launch->row_divisors, &job->rows);
    divisors_make(launch->walk_divisors, &job->walk);
}
