/* Finishes the totals of whole rows into the outputs, a vector at a time, with the bits of
 * op_finish(). */
#ifndef CPU_REDUCTION_FINISH_H
#define CPU_REDUCTION_FINISH_H

#include "cpu/kernels.h"
#include "cpu/reduction/doubt.h"
#include "cpu/vector/prefetch.h"
#include "cpu/walk.h"

/* The rows of several blocks are finished together, to fill the vectors. */
#define ROWS_FINISHED_TOGETHER (4 * LANES)

INLINE uint32_t need_of_extremum(bool maximum)
{
    return maximum ? NEED_MAX : NEED_MIN;
}

/* Whether the value of an extremum is wanted, and not only its position. */
INLINE bool recipe_needs_winners(const struct recipe *recipe, bool maximum)
{
    return recipe->ops & (1u << OP_NORMINF | 1u << (maximum ? OP_MAX : OP_MIN));
}

INLINE words words_canonical(reals values)
{
    return words_choose(reals_are_nan(values), words_splat((int64_t)CANONICAL_NAN_BITS),
                        (words)values);
}

INLINE bool recipe_sums_in_parts(const struct recipe *recipe)
{
    return recipe->needs & NEED_EXACT ||
           (recipe->needs & NEED_INTEGER_SUM && dtype_size(recipe->dtype) == 8);
}

/* Both parts are exact, so one addition rounds their sum correctly. */
INLINE reals finish_sums(const struct totals *totals, const struct recipe *recipe, size_t row)
{
    if (recipe_sums_in_parts(recipe))
        return total_at(totals, TOTAL_HIGH, row) + total_at(totals, TOTAL_LOW, row) + 0.0;
    return total_at(totals, TOTAL_SUM, row) + 0.0;
}

/* The lowest 64 bits of a total in two parts, the first of which is a multiple of 2^32. */
INLINE words finish_halves(const struct totals *totals, enum total high, size_t row)
{
    return (words)((integers_from_reals(total_at(totals, high, row) * 0x1p-32) << 32) +
                   integers_from_reals(total_at(totals, high + 1, row)));
}

INLINE words finish_integer_sums(const struct totals *totals, const struct recipe *recipe,
                                 size_t row)
{
    if (!recipe_sums_in_parts(recipe))
        return (words)integers_from_reals(total_at(totals, TOTAL_SUM, row));
    return finish_halves(totals, TOTAL_HIGH, row);
}

INLINE words finish_dots(const struct totals *totals, const struct recipe *recipe, size_t row)
{
    reals products = total_at(totals, TOTAL_PRODUCTS, row);
    bool is_split = recipe_splits_products(recipe);
    if (recipe->options & RECIPE_WRAP_DOT)
        return is_split ? finish_halves(totals, TOTAL_HIGH_PRODUCTS, row)
                        : (words)integers_from_reals(products);
    if (is_split)
        return (words)(total_at(totals, TOTAL_HIGH_PRODUCTS, row) + products + 0.0);
    return words_canonical(products + 0.0);
}

INLINE reals finish_variances(const struct totals *totals, const struct recipe *recipe, size_t row)
{
    reals divisor = total_at(totals, TOTAL_COUNT, row) - recipe->ddof;
    return total_at(totals, TOTAL_DEVIATIONS, row) /
           (reals)words_choose(divisor > 0, (words)divisor,
                               (words)reals_splat(recipe_least_divisor(recipe)));
}

INLINE words finish_extrema(const struct totals *totals, uint32_t dtype, size_t row, bool maximum)
{
    words wide =
        words_load(dtype, (const char *)totals->winners[maximum] + row * dtype_size(dtype));
    words is_empty = *(const words *)(totals->positions[maximum] + row) < 0;
    if (dtype_is_float(dtype))
        return words_canonical((reals)(wide | is_empty));
    uint64_t identity = maximum ? dtype_least(dtype) : dtype_greatest(dtype);
    /* gcc 12 crashes if it joins a load of bytes to this choice, for AVX-512. */
    return words_choose(is_empty, words_splat((int64_t)identity), words_read_once(wide));
}

INLINE words finish_norminfs(const struct totals *totals, uint32_t dtype, size_t row)
{
    reals least = reals_abs(reals_from_wide(dtype, finish_extrema(totals, dtype, row, false)));
    reals greatest = reals_abs(reals_from_wide(dtype, finish_extrema(totals, dtype, row, true)));
    return words_canonical(reals_max(least, greatest)) & (total_at(totals, TOTAL_COUNT, row) > 0);
}

INLINE words finish_vector(uint32_t op, const struct totals *totals, const struct recipe *recipe,
                           size_t row)
{
    switch (op) {
    case OP_SUM:
        if (recipe->needs & NEED_INTEGER_SUM)
            return finish_integer_sums(totals, recipe, row);
        return words_canonical(finish_sums(totals, recipe, row));
    case OP_MIN:
    case OP_MAX:
        return finish_extrema(totals, recipe->dtype, row, op == OP_MAX);
    case OP_ARGMIN:
    case OP_ARGMAX:
        return *(const words *)(totals->positions[op == OP_ARGMAX] + row);
    case OP_MEAN:
        if (recipe->needs & NEED_DEVIATIONS && !recipe_sums_in_parts(recipe))
            return words_canonical(total_at(totals, TOTAL_MEAN, row));
        return words_canonical(finish_sums(totals, recipe, row) /
                               total_at(totals, TOTAL_COUNT, row));
    case OP_VAR:
        return words_canonical(finish_variances(totals, recipe, row));
    case OP_STD:
        return words_canonical(reals_sqrt(finish_variances(totals, recipe, row)));
    case OP_COUNT_NONZERO:
        return (words)integers_from_reals(total_at(totals, TOTAL_NONZERO, row));
    case OP_COUNT_NAN:
        if (!dtype_is_float(recipe->dtype))
            return (words){0};
        return (words)integers_from_reals(total_at(totals, TOTAL_NANS, row));
    case OP_COUNT:
        return (words)integers_from_reals(total_at(totals, TOTAL_COUNT, row));
    case OP_ANY:
        return -(total_at(totals, TOTAL_NONZERO, row) != 0);
    case OP_ALL:
        return -(total_at(totals, TOTAL_NONZERO, row) == total_at(totals, TOTAL_COUNT, row));
    case OP_NORM1:
        return words_canonical(total_at(totals, TOTAL_MAGNITUDES, row));
    case OP_NORM2:
        return words_canonical(reals_sqrt(total_at(totals, TOTAL_SQUARES, row)));
    case OP_NORMINF:
        return finish_norminfs(totals, recipe->dtype, row);
    default:
        return finish_dots(totals, recipe, row);
    }
}

/* Only a sum of 64-bit integers can overflow within a region, and only one that is large. */
static void totals_check_overflow(struct slice_context *context, uint64_t first_row, size_t rows)
{
    const struct recipe *recipe = &context->strategy->job->reduce.recipe;
    const struct totals *totals = &context->workspace->totals;
    words is_large = {0};
    for (size_t row = 0; row < rows; row += LANES)
        is_large |= reals_abs(total_at(totals, TOTAL_HIGH, row)) >= 0x1p62;
    for (size_t row = 0, end = words_any(is_large) ? rows : 0; row < end; row++) {
        struct state state = {.integer_sum = totals_integer_sum(totals, recipe->dtype, row)};
        if (recipe_overflows(recipe, &state))
            failure_note(&context->failure, OUTCOME_REFUSED_ROW, first_row + row);
    }
}

static void totals_check_nan_rows(struct slice_context *context, uint64_t first_row, size_t rows)
{
    const struct totals *totals = &context->workspace->totals;
    for (size_t row = 0; row < rows; row++)
        if (totals->of[TOTAL_COUNT][row] == 0 && totals->of[TOTAL_NANS][row] > 0)
            failure_note(&context->failure, OUTCOME_REFUSED_ROW, first_row + row);
}

/* The checked places of a block's segments. Their starts count from `first`. */
struct segment_places {
    uint64_t first;
    const int64_t *starts, *lengths;
};

/* Writes the results again of the rows whose totals are in doubt. */
static void totals_refinish(const struct slice_context *context, uint64_t first_row, size_t rows,
                            const struct segment_places *segments)
{
    const struct job *job = context->strategy->job;
    const struct recipe *recipe = &job->reduce.recipe;
    const struct totals *totals = &context->workspace->totals;
    for (size_t row = 0; (row = totals_next_doubt(totals, recipe, row, rows, false)) < rows;
         row++) {
        struct region tile = {first_row + row, 1, .length = job->walk.count};
        if (segments) {
            tile.start = segments->first + (uint64_t)segments->starts[row];
            tile.length = (uint64_t)segments->lengths[row];
        }
        struct tile_operands operands = tile_read(context, tile);
        struct state state;
        totals_read_state(totals, recipe, row, &state);
        operands_refinish(job, &operands, &state, tile.row);
    }
}

INLINE void finish_rows_as(uint32_t op, const struct totals *totals, struct recipe recipe,
                           size_t first, size_t end, uint64_t *results, bool streams)
{
    for (; streams && first < end; first += LANES)
        words_stream(results + first, finish_vector(op, totals, &recipe, first));
    for (size_t row = first; row < end; row += LANES) {
        __builtin_prefetch((const void *)((uintptr_t)(results + row) + PREFETCH_DISTANCE / 2), 1);
        *(words *)(results + row) = finish_vector(op, totals, &recipe, row);
    }
}

/* Writes whole vectors of results. Each operation has a loop of its own, and extrema one a type. */
static void finish_rows(uint32_t op, const struct totals *totals, const struct recipe *recipe,
                        size_t first, size_t end, uint64_t *results, bool streams)
{
#define FINISH_EXTREMA_CASE(each)                                                                  \
    if (op == OP_MIN && recipe->dtype == (each))                                                   \
        finish_rows_as(OP_MIN, totals, (struct recipe){.dtype = (each)}, first, end, results,      \
                       streams);                                                                   \
    if (op == OP_MAX && recipe->dtype == (each))                                                   \
        finish_rows_as(OP_MAX, totals, (struct recipe){.dtype = (each)}, first, end, results,      \
                       streams);
    FINISH_EXTREMA_CASE(DTYPE_BOOL)
    FOR_EACH_NUMERIC_DTYPE(FINISH_EXTREMA_CASE)
    UNROLLED
    for (uint32_t each = 0; each < OP_END; each++)
        if (op == each && each != OP_MIN && each != OP_MAX)
            finish_rows_as(each, totals, *recipe, first, end, results, streams);
}

/* Writes the results of whole rows, taking their totals as they are. */
static void totals_write(struct slice_context *context, uint64_t first_row, size_t rows)
{
    const struct job *job = context->strategy->job;
    const struct recipe recipe = job->reduce.recipe;
    struct workspace *workspace = context->workspace;
    for (uint32_t i = 0; i < job->reduce.output_count; i++) {
        const struct output *output = &job->reduce.outputs[i];
        uint32_t op = output->op, size = dtype_size(op_result_dtype(op, recipe.dtype));
        /* Whole vectors go straight to a contiguous output. */
        bool is_contiguous = job->rows.rank == 1 && size == 8 && output->row_strides[0] == 8;
        size_t direct = is_contiguous ? rows / LANES * LANES : 0;
        uint64_t address = output->address + first_row * size;
        if (direct > 0)
            finish_rows(op, &workspace->totals, &recipe, 0, direct, (uint64_t *)address,
                        context->strategy->streams_results && address % VECTOR_BYTES == 0);
        if (direct == rows)
            continue;
        finish_rows(op, &workspace->totals, &recipe, direct, rows, workspace->results, false);
        walk_scatter(&job->rows, (struct walk_view){output->address, output->row_strides, size},
                     workspace->results + direct, first_row + direct, rows - direct);
    }
    if (recipe.needs & NEED_INTEGER_SUM && recipe_sums_in_parts(&recipe))
        totals_check_overflow(context, first_row, rows);
    if (recipe_refuses_nan_rows(&recipe))
        totals_check_nan_rows(context, first_row, rows);
}

/* The same for rows of one tile, which may be in doubt. `segments` is NULL unless they are such. */
INLINE void totals_finish(struct slice_context *context, uint64_t first_row, size_t rows,
                          const struct segment_places *segments)
{
    totals_write(context, first_row, rows);
    if (recipe_doubtful_needs(&context->strategy->job->reduce.recipe))
        totals_refinish(context, first_row, rows, segments);
}

#endif
