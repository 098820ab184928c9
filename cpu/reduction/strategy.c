/* Chooses the traversal of a reduction, and how its operands are read. */
#include "cpu/job_kind.h"
#include "cpu/program/numbering.h"
#include "cpu/walk.h"

/* A block of rows that is read more than once stays in the nearest cache if it has this size. */
#define BLOCK_BYTES 8192
#define LONGEST_BLOCK 4096

/* Columns with fewer elements in a group than this are gathered as short rows instead. */
#define LEAST_GROUP_LENGTH 256

/* Long rows of lines this short each read the cache lines of their neighbours too. So they are
 * columns instead, if an element of each neighbour makes up so many bytes. */
#define TINY_LINE_BYTES 16
#define LEAST_SHARING_BYTES 32

/* Sums are quicker if neighbouring groups of columns are read at about the same time; extrema are
 * not. Each group holds its unmerged pieces meanwhile. */
#define BAND_GROUPS 4

/* A job with fewer places is over before a prefetch arrives. */
#define PREFETCH_MIN_PLACES (16 * TILE_LENGTH)

/* The hardware falls behind at the end of each row, and where a tile is less than a page. */
#define HARDWARE_MIN_PLACES (64 * TILE_LENGTH)

/* Shorter rows are bound by the work for each row, to which quarters only add. */
#define LEAST_ROW_BYTES_FOR_QUARTERS 1536

/* A smaller matrix often lies in the cache, and then the same holds for all its rows. */
#define LEAST_MATRIX_BYTES_FOR_QUARTERS (32 << 20)

/* A program that costs more hides the time to gather its inputs. A tile of a whole group of columns
 * would also make its slices too long. */
#define COSTLIEST_COLUMN_PROGRAM 256

/* Only the results' strides may have kept the job's rows from being joined into fewer axes. */
static uint64_t even_rows_count(const struct job *job)
{
    const struct operand *operands[] = {&job->source, &job->second, &job->mask};
    uint64_t count = job->rows.extents[0];
    for (uint32_t axis = 1; axis < job->rows.rank && !job->program; axis++) {
        for (size_t i = 0; i < RESULT_END; i++)
            if ((uint64_t)operands[i]->row_strides[axis] !=
                count * (uint64_t)operands[i]->row_strides[0])
                return count;
        count *= job->rows.extents[axis];
    }
    return count;
}

/* How far apart a row's places are, for choosing columns. */
static uint64_t walk_stride(const struct job *job, const struct operand *source)
{
    uint64_t stride = stride_distance(source->strides[0]);
    bool has_tiny_lines = job->walk.count > TILE_LENGTH && job->walk.rank > 1 &&
                          job->walk.extents[0] * stride <= TINY_LINE_BYTES &&
                          job->rows.extents[0] * dtype_size(source->dtype) >= LEAST_SHARING_BYTES;
    return has_tiny_lines ? greater(stride, stride_distance(source->strides[1])) : stride;
}

static enum traversal traversal_choose(const struct job *job, uint64_t even_rows)
{
    const struct operand *source = job->program ? program_main_input(job) : &job->source;
    uint64_t length = job->walk.count, row_stride = stride_distance(source->row_strides[0]);
    uint32_t needs = job->reduce.recipe.needs;
    if (job->offsets.dtype)
        return TRAVERSAL_SEGMENTS;
    if (job->rows.count == 1 || length == 0)
        return TRAVERSAL_LONG_ROWS;
    /* Each column of an exact sum has a wide accumulator to clear and round. */
    uint64_t width = needs & NEED_EXACT ? 1 : lesser(even_rows, GROUP_ROWS);
    if (row_stride < walk_stride(job, source) && row_stride < LINE_BYTES &&
        length >= divide_up(LEAST_GROUP_LENGTH, width) &&
        (!job->program || job->program->cost <= COSTLIEST_COLUMN_PROGRAM))
        return TRAVERSAL_COLUMNS;
    if (length > TILE_LENGTH)
        return TRAVERSAL_LONG_ROWS;
    uint64_t longest = needs & (NEEDS_OF_EXTREMA | NEED_EXACT) ? LONGEST_SHORT_ROW
                       : needs & NEED_DEVIATIONS               ? LONGEST_SHORT_VARIANCE
                                                               : LONGEST_SHORT_SUM;
    return length <= longest ? TRAVERSAL_SHORT_ROWS : TRAVERSAL_MEDIUM_ROWS;
}

/* Whether the memory just after any block is mostly what the next blocks read. */
static bool operand_is_nearly_dense(const struct job *job, const struct operand *operand)
{
    uint64_t line = job->walk.extents[0] * dtype_size(operand->dtype);
    int64_t next = job->walk.rank > 1 ? operand->strides[1] : operand->row_strides[0];
    return operand->strides[0] == dtype_size(operand->dtype) &&
           (job->offsets.dtype || (job->walk.rank == 1 && job->rows.count == 1) ||
            (next != 0 && line >= 2 * STRIPE_BYTES) || (next > 0 && (uint64_t)next <= 2 * line));
}

static void reader_init(struct reader *reader, const struct cpu_strategy *strategy,
                        const struct operand *operand, uint32_t lead)
{
    const struct job *job = strategy->job;
    if (!operand->dtype)
        return;
    reader_describe(reader, job, operand);
    reader->result = job->program ? job_result_of(job, operand) : RESULT_END;
    reader->lead = operand_is_nearly_dense(job, operand) ? lead : 0;
    if (strategy->traversal == TRAVERSAL_SHORT_ROWS || strategy->traversal == TRAVERSAL_MEDIUM_ROWS)
        for (uint32_t axis = 0; axis < job->rows.rank; axis++)
            reader_append_axis(reader, job->rows.extents[axis], operand->row_strides[axis]);
    reader_lead_gathers(reader);
}

static void strategy_operands(struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    uint32_t dtype = job->source.dtype;
    bool skips = job->flags & JOB_SKIP_NAN;
    strategy->selective = job->mask.dtype || (skips && dtype_is_float(dtype));
    strategy->is_plain = !strategy->selective && !job->program && dtype != DTYPE_BOOL;
    strategy->shares_second = job->second.dtype && !job->offsets.dtype;
    for (uint32_t axis = 0; axis < job->rows.rank; axis++)
        strategy->shares_second &= job->second.row_strides[axis] == 0;
    bool is_long = strategy->traversal == TRAVERSAL_LONG_ROWS;
    strategy->keeps_factors = is_long && strategy->shares_second && job->rows.count > 1 &&
                              job->walk.count <= MAX_BLOCK_LENGTH;
    strategy->factors_have_same_type =
        is_long && !strategy->selective && job->second.dtype == dtype && dtype != DTYPE_BOOL;
}

/* Quarters need adjacent elements. They slow down work that is bound by arithmetic, and do nothing
 * for folds whose four tiles in hand would crowd the nearest cache. */
static bool strategy_suits_quarters(const struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    const struct recipe *recipe = &job->reduce.recipe;
    uint64_t size = dtype_size(job->source.dtype), length = job->walk.count;
    if (!strategy->is_plain || job->walk.rank > 1 || job->source.strides[0] != (int64_t)size)
        return false;
    bool is_light = size >= LEAST_SIZE_FOR_QUARTERS && __builtin_popcount(recipe->needs) == 1 &&
                    !(recipe->needs & (NEED_EXACT | NEED_NONZERO | NEED_NANS)) &&
                    !recipe_splits_products(recipe);
    if (strategy->traversal == TRAVERSAL_LONG_ROWS)
        return length >= HARDWARE_MIN_PLACES &&
               (!(recipe->needs & ~NEEDS_OF_EXTREMA) ||
                (is_light && size == 4 &&
                 (!job->second.dtype || strategy->factors_have_same_type)));
    bool is_known_to_gain = recipe->needs & NEEDS_OF_EXTREMA ||
                            (dtype_is_float(recipe->dtype) &&
                             recipe->needs & (NEED_SUM | NEED_PRODUCTS | NEED_SQUARES));
    return is_light && is_known_to_gain && length * size >= LEAST_ROW_BYTES_FOR_QUARTERS &&
           job->rows.count >= LEAST_MATRIX_BYTES_FOR_QUARTERS / (length * size) &&
           strategy->traversal == TRAVERSAL_MEDIUM_ROWS && job->rows.rank == 1 &&
           job->source.row_strides[0] == (int64_t)(length * size) &&
           (!job->second.dtype || strategy->shares_second);
}

/* Sets how long a block of rows is, and returns how many bytes ahead its passes should prefetch. */
static uint32_t strategy_blocks(struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    enum prefetcher prefetcher = strategy->settings.prefetcher;
    uint32_t needs = job->reduce.recipe.needs, size = dtype_size(job->source.dtype);
    bool is_long = strategy->traversal == TRAVERSAL_LONG_ROWS;
    bool widens_second = job->second.dtype && !strategy->factors_have_same_type &&
                         !strategy->keeps_factors &&
                         !(strategy->traversal == TRAVERSAL_MEDIUM_ROWS && strategy->shares_second);
    bool is_one_pass = (is_long || strategy->traversal == TRAVERSAL_MEDIUM_ROWS) &&
                       !strategy->selective && __builtin_popcount(needs) == 1 &&
                       needs != NEED_EXACT && !(needs & NEEDS_OF_EXTREMA && !is_long);
    strategy->block_length = (uint32_t)lesser(BLOCK_BYTES / size, LONGEST_BLOCK);
    if (widens_second || is_one_pass)
        strategy->block_length = widens_second ? TILE_LENGTH : LONGEST_BLOCK;
    if (job->walk.count * (job->offsets.dtype ? 1 : job->rows.count) < PREFETCH_MIN_PLACES ||
        (prefetcher == PREFETCHER_HARDWARE && is_long && is_one_pass && !widens_second &&
         size >= 4 && job->walk.count >= HARDWARE_MIN_PLACES))
        return 0;
    strategy->reads_in_quarters =
        prefetcher == PREFETCHER_QUARTERS && strategy_suits_quarters(strategy);
    if (strategy->reads_in_quarters)
        strategy->block_length = (uint32_t)greater(PAGE_BYTES / size, TILE_LENGTH);
    /* A fold starts on all parts of a tile at once, so the whole tile must have been asked for. */
    return (uint32_t)greater(size * TILE_LENGTH + BLOCK_BYTES / 2, is_one_pass ? 0 : BLOCK_BYTES);
}

static uint64_t group_rows_most(const struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    uint32_t needs = job->reduce.recipe.needs, size = dtype_size(job->source.dtype);
    if (job->source.row_strides[0] != size && job->source.row_strides[0] != 0)
        return lesser(gathered_columns_most(job), GROUP_ROWS);
    if (!strategy->is_plain || needs & NEED_EXACT)
        return GROUP_ROWS;
    if (needs & ~NEEDS_OF_EXTREMA)
        return lesser(WIDE_STRIP_BYTES / size, PLAIN_GROUP_ROWS);
    uint64_t bytes = job->walk.count > TILE_LENGTH ? WIDEST_STRIP_BYTES : WIDE_STRIP_BYTES;
    return lesser(bytes / size, COMPARED_GROUP_ROWS);
}

/* Lines that share their cache lines are best transposed together, and a block has too few. */
static void strategy_gather_regions(struct cpu_strategy *strategy, uint64_t arithmetic)
{
    const struct reader *readers[] = {&strategy->source, &strategy->second, &strategy->mask};
    uint64_t weight = strategy_place_bytes(strategy), longest = UINT64_MAX,
             count = strategy->job->walk.count;
    for (size_t i = 0; i < RESULT_END; i++) {
        uint32_t dtype = readers[i]->dtype, size = dtype_size(dtype);
        if (!dtype || (i == RESULT_SECOND && strategy->keeps_factors))
            continue;
        struct crossing crossing = walk_crossing(&readers[i]->shape, readers[i]->strides, size);
        if (crossing.sharers == 1 || crossing.period * crossing.sharers <= strategy->block_length ||
            crossing.period > GATHERED_TILE_BYTES / size / 2)
            continue;
        weight -= LINE_BYTES - lesser(size + 2 * LINE_BYTES / crossing.sharers, LINE_BYTES);
        longest = lesser(longest, GATHERED_TILE_BYTES / size);
        strategy->gathered[i] = (struct reader){
            {count, {count, 1, 1, 1}, 1}, {size}, UINT64_MAX, dtype, .result = RESULT_END};
    }
    strategy_cut_slices(strategy, greater(weight, arithmetic));
    strategy->piece_length = lesser(strategy->piece_length, longest);
}

void reduction_prepare(struct cpu_strategy *strategy)
{
    uint64_t width = strategy->even_rows = even_rows_count(strategy->job);
    enum traversal traversal = strategy->traversal = traversal_choose(strategy->job, width);
    if (traversal == TRAVERSAL_COLUMNS && strategy->job->program)
        strategy_number_places(strategy);
    const struct job *job = strategy->job;
    strategy_operands(strategy);
    uint32_t lead = strategy_blocks(strategy);
    reader_init(&strategy->source, strategy, &job->source, lead);
    reader_init(&strategy->second, strategy, &job->second, lead);
    reader_init(&strategy->mask, strategy, &job->mask, lead);

    strategy->row_cost = 2 + 2 * job->reduce.output_count;
    if (traversal == TRAVERSAL_LONG_ROWS || traversal == TRAVERSAL_MEDIUM_ROWS)
        strategy->row_cost += 128;
    if (job->reduce.recipe.needs & NEED_EXACT)
        strategy->row_cost += traversal == TRAVERSAL_LONG_ROWS || traversal == TRAVERSAL_COLUMNS
                                  ? 4 * EXACT_LIMBS
                                  : 32;
    if (traversal == TRAVERSAL_COLUMNS)
        strategy->group_rows = divide_up(width, divide_up(width, group_rows_most(strategy)));
    uint64_t arithmetic =
        2 * ((uint64_t)__builtin_popcount(job->reduce.recipe.needs) + strategy->selective);
    strategy_cut_slices(strategy, greater(greater(strategy_place_bytes(strategy), arithmetic), 1));
    if (traversal == TRAVERSAL_LONG_ROWS && job->walk.rank > 1 && !job->program)
        strategy_gather_regions(strategy, arithmetic);
    strategy->piece_length =
        lesser(strategy->piece_length,
               power_floor(greater(MAX_TOTALS / strategy->group_rows, 1)) * TILE_LENGTH);
    /* Extrema have no order to keep, so the pieces of their widest groups are parts of a tile. */
    strategy->piece_length /= power_ceiling(
        divide_up(strategy->group_rows * dtype_size(job->source.dtype), WIDE_STRIP_BYTES));
    if (traversal == TRAVERSAL_COLUMNS && job->walk.count > strategy->piece_length &&
        job->reduce.recipe.needs & ~NEEDS_OF_EXTREMA) {
        strategy->band_groups = BAND_GROUPS;
        strategy->slice_rows = BAND_GROUPS * strategy->group_rows;
    }
    strategy->streams_results =
        job->rows.count * job->reduce.output_count >= LEAST_STREAMED_RESULTS;
    /* Only aligned vectors can be streamed, so each slice starts on a line of results. */
    if (strategy->streams_results && traversal != TRAVERSAL_COLUMNS &&
        strategy->slice_rows > LINE_BYTES)
        strategy->slice_rows -= strategy->slice_rows % (LINE_BYTES / sizeof(uint64_t));
}
