#include "cuda/reduce/kernel_choice.h"

#include "base/arithmetic.h"
#include "cuda/row_group.h"

/* With this many threads to a column, a general kernel still reads four adjacent elements. */
#define MAX_COLUMN_TEAM 8

/* The rows of a typed kernel's slice, when their results stay on the device. */
#define MAX_TYPED_ROWS (UINT64_C(1) << 24)

/* A launch with this fraction of the tuning's warps still fills the GPU, but ends less evenly. */
#define FILLING_FRACTION 4

/* A warp takes about this many bytes of short rows, and asks for them all at once. */
#define WARP_ROW_BYTES (MAX_PREFETCHED_BYTES / 2)

static enum kernel_work work_choose(const struct job *job)
{
    uint32_t needs = job->reduce.recipe.needs;
    if (job->walk.rank > 1 || (needs & (NEED_MIN | NEED_MAX) && job->flags & JOB_TRANSPOSED))
        return WORK_END;
    if (needs == NEED_PRODUCTS)
        return WORK_DOT;
    if (needs == NEED_INTEGER_PRODUCTS)
        return WORK_INTEGER_DOT;
    if (needs == NEED_EXACT)
        return job->source.dtype == DTYPE_FLOAT64 ? WORK_EXACT_FLOAT64 : WORK_EXACT_FLOAT32;
    return needs & ~STATISTICS_NEEDS ? WORK_END : kernel_work_for_type(job->source.dtype);
}

static enum kernel typed_kernel(const struct job *job, bool columns)
{
    enum kernel_work work = work_choose(job);
    if (work == WORK_END || (work > WORK_INTEGER_DOT && columns))
        return KERNEL_END;
    if (work <= WORK_INTEGER_DOT && job->walk.count <= SHORT_ROW_PLACES && !job->offsets.dtype &&
        !(job->flags & JOB_WHOLE))
        return KERNEL_SHORT_ROWS + work;
    return (columns ? KERNEL_COLUMNS : KERNEL_ROWS) + work;
}

/* About how many float64 operations and conversions each place takes. */
static uint64_t float64_operations(const struct job *job, bool is_typed)
{
    uint32_t needs = job->reduce.recipe.needs;
    bool is_float64 = job->source.dtype == DTYPE_FLOAT64;
    uint64_t conversion = !is_float64, operations = 0;
    operations += needs & NEED_SUM ? conversion + 1 : 0;
    operations += needs & NEED_DEVIATIONS ? conversion + 3 : 0;
    operations += needs & NEED_MAGNITUDES ? conversion + 1 : 0;
    operations += needs & NEED_SQUARES ? conversion + 2 : 0;
    operations += needs & NEED_PRODUCTS ? 2 * conversion + 2 : 0;
    if (needs & NEED_EXACT)
        operations += is_typed && !is_float64 ? 3 : 14;
    if (is_float64 || !is_typed)
        operations += __builtin_popcount(needs & GENERAL_EXTREMA_NEEDS);
    return operations;
}

/* Results that go to host memory cross the bus. */
static uint64_t typed_max_rows(const struct tuning *tuning, const struct job *job)
{
    uint64_t host_bytes = 0;
    for (uint32_t i = 0; i < job->reduce.output_count; i++)
        host_bytes += job->reduce.outputs[i].is_on_host ? sizeof(uint64_t) : 0;
    uint64_t rows = host_bytes ? tuning->host_bytes / host_bytes : MAX_TYPED_ROWS;
    return greater(lesser(rows, MAX_TYPED_ROWS), MAX_CARRIED_ROWS);
}

void reduce_strategy_choose(struct strategy *strategy, const struct tuning *tuning,
                            const struct job *job)
{
    uint32_t needs = job->reduce.recipe.needs;
    uint64_t row_distance = stride_distance(job->source.row_strides[0]);
    strategy->columns = !job->offsets.dtype && job->rows.count > 1 && row_distance > 0 &&
                        row_distance < stride_distance(job->source.strides[0]);
    strategy->typed = typed_kernel(job, strategy->columns);
    bool is_typed = strategy->typed != KERNEL_END;
    strategy->repeats_scans = true;
    strategy->bounds_scans = is_typed;
    struct traffic traffic = traffic_of_inputs(job, strategy->columns);
    uint64_t float64_time = float64_time_as_bytes(tuning, float64_operations(job, is_typed));
    if (is_typed) {
        /* An exact sum is as fast as the others only while the exponents stay close together. */
        uint64_t time_as_bytes = greater(needs & NEED_EXACT ? 16 : 4, float64_time);
        strategy->slice_places =
            places_that_fit(tuning, traffic, time_as_bytes, 1, MAX_TYPED_PLACES);
        strategy->max_rows = typed_max_rows(tuning, job);
    } else {
        uint64_t time_as_bytes = needs & NEED_EXACT ? 64 : needs & ~GENERAL_SUM_NEEDS ? 16 : 8;
        uint64_t passes = greater(__builtin_popcount(needs & FOLDED_NEEDS), 1);
        strategy->slice_places =
            places_that_fit(tuning, traffic, greater(time_as_bytes, float64_time / passes), passes,
                            MAX_GENERAL_PLACES);
    }
    strategy->row_places = 8 + 8 * job->reduce.output_count;
    if (needs & NEED_EXACT) {
        strategy->cell_bytes = sizeof(struct exact);
        strategy->row_places += EXACT_LIMBS;
    }
}

static uint64_t launch_tiles(const struct launch *launch)
{
    return greater(divide_up(launch->places, TILE_LENGTH), 1);
}

/* Teams take several tiles each only when that leaves enough warps. */
static uint32_t tiles_in_turn(const struct tuning *tuning, const struct launch *launch)
{
    uint64_t tiles = launch_tiles(launch);
    uint64_t warps = launch->rows * tiles * launch->team / WARP_THREADS;
    return power_floor(lesser(warps / tuning->warps, lesser(launch->team, power_ceiling(tiles))));
}

static uint64_t launch_threads(const struct launch *launch)
{
    return (uint64_t)launch->rows * launch->chunks * launch->team;
}

static uint64_t general_shape(const struct gpu_job *gpu_job, struct launch *launch)
{
    const struct tuning *tuning = &gpu_job->tuning;
    uint64_t most = WARP_THREADS, tiles = launch_tiles(launch);
    if (gpu_job->strategy.columns) {
        uint64_t width = lesser(gpu_job->job->rows.extents[0], launch->rows);
        uint64_t to_fill =
            power_floor(tuning->warps * WARP_THREADS / FILLING_FRACTION / (launch->rows * tiles));
        most = greater(WARP_THREADS / power_ceiling(width), lesser(to_fill, MAX_COLUMN_TEAM));
    }
    launch->team = row_group_team(gpu_job, most);
    launch->lane_stride = gpu_job->strategy.columns ? WARP_THREADS / launch->team : 1;
    launch->tiles = tiles_in_turn(tuning, launch);
    launch->chunks = divide_up(tiles, launch->tiles);
    return launch_threads(launch);
}

/* The fewest threads whose slots hold a tile of the launch. */
static uint32_t typed_team(const struct launch *launch)
{
    return power_ceiling(divide_up(lesser(launch->places, TILE_LENGTH), TILE_SLOTS));
}

/* A team takes a whole row if it can and the rows alone fill the GPU, since that saves a merge. */
static uint32_t typed_tiles(const struct tuning *tuning, const struct launch *launch)
{
    uint64_t tiles = launch_tiles(launch);
    if (tiles <= WARP_THREADS && launch->rows >= tuning->warps / FILLING_FRACTION)
        return power_ceiling(tiles);
    uint32_t least = 1; /* for the states to fit the scratch memory */
    while (least < tiles && launch->rows * divide_up(tiles, least) > MAX_STATES)
        least *= 2;
    assert(least <= WARP_THREADS);
    return greater(least, tiles_in_turn(tuning, launch));
}

static uint64_t columns_shape(const struct tuning *tuning, struct launch *launch)
{
    launch->team = typed_team(launch);
    launch->tiles = typed_tiles(tuning, launch);
    launch->chunks = divide_up(launch_tiles(launch), launch->tiles);
    return launch_threads(launch);
}

/* Whether each row of an operand in device memory is adjacent elements, and follows the last. */
static bool operand_is_dense(const struct job *job, const struct operand *operand)
{
    if (!operand->dtype || operand->host || !operand_is_contiguous(operand))
        return false;
    return job->offsets.dtype ||
           (job->rows.rank == 1 &&
            (uint64_t)operand->row_strides[0] == job->walk.count * dtype_size(operand->dtype));
}

static uint32_t dense_operands(const struct job *job)
{
    const struct operand *offsets = &job->offsets;
    bool has_dense_offsets =
        offsets->dtype && !offsets->host && offsets->row_strides[0] == dtype_size(offsets->dtype);
    return (operand_is_dense(job, &job->source) ? PREFETCH_SOURCE : 0) |
           (operand_is_dense(job, &job->second) ? PREFETCH_SECOND : 0) |
           (operand_is_dense(job, &job->mask) ? PREFETCH_MASK : 0) |
           (has_dense_offsets ? PREFETCH_OFFSETS : 0);
}

/* How many rows a warp should take, if there are enough. */
static uint64_t warp_rows_wanted(const struct launch *launch)
{
    if (launch->deferred)
        return MAX_WARP_SEGMENTS;
    uint64_t length = lesser(greater(launch->job.walk.count, 2), TILE_LENGTH);
    return WARP_ROW_BYTES / (length * greater(launch->source_size, 4));
}

/* Each warp takes whole rows, as many at a time as it has teams. */
static uint64_t warps_shape(const struct tuning *tuning, struct launch *launch)
{
    const struct job *job = &launch->job;
    uint64_t teams = WARP_THREADS / launch->team, wanted = warp_rows_wanted(launch);
    uint64_t to_fill = launch->rows * FILLING_FRACTION / tuning->warps;
    launch->warp_rows = greater(power_floor(lesser(wanted, to_fill)), teams);
    launch->chunks = 1;
    /* A dot product reads each tile in two halves. */
    if (launch->warp_rows > teams || (job->second.dtype && job->walk.count <= TILE_LENGTH))
        launch->prefetches = launch->spans ? 0 : dense_operands(job);
    return divide_up(launch->rows, launch->warp_rows) * WARP_THREADS;
}

static uint64_t rows_shape(const struct tuning *tuning, struct launch *launch)
{
    launch->team = typed_team(launch);
    launch->tiles = typed_tiles(tuning, launch);
    uint64_t warps = divide_up(launch_tiles(launch), launch->tiles);
    if (warps == 1)
        return warps_shape(tuning, launch);
    launch->team = BLOCK_THREADS;
    launch->chunks = divide_up(warps * WARP_THREADS, BLOCK_THREADS);
    return launch_threads(launch);
}

struct kernel_choice reduce_kernel_shape(const struct gpu_job *gpu_job, struct launch *launch)
{
    const struct job *job = gpu_job->job;
    enum kernel kernel = gpu_job->strategy.typed;
    if (kernel == KERNEL_END)
        return (struct kernel_choice){kernel_find_general(job->reduce.recipe.needs),
                                      general_shape(gpu_job, launch)};
    if (kernel == KERNEL_EVALUATE) {
        launch->chunks = launch_tiles(launch);
        return (struct kernel_choice){kernel};
    }
    launch->packs = job_can_pack(job);
    if (kernel >= KERNEL_ROWS)
        return (struct kernel_choice){kernel, rows_shape(&gpu_job->tuning, launch)};
    if (kernel >= KERNEL_COLUMNS)
        return (struct kernel_choice){kernel, columns_shape(&gpu_job->tuning, launch)};
    launch->team = launch->tiles = 1;
    return (struct kernel_choice){kernel, warps_shape(&gpu_job->tuning, launch)};
}
