/*
 * Screens rows in float32, and scores them by the definition. A lone query is multiplied along each
 * row as that streams by. For several, some rows are first copied as float32. A few queries are
 * multiplied along those copies. With enough queries to fill a vector, each element of a copy
 * multiplies such a vector, as in any matrix product.
 */
#include "cpu/search/loops.h"
#include "compute/search/score.h"
#include "cpu/vector/load.h"
#include "cpu/walk.h"

#define FLOAT_LANES (2 * LANES)

/* The rows whose products with two vectors of queries fit the registers. */
#define TILE_ROWS (LANES == 8 ? SCREENED_ROWS : SCREENED_ROWS / 2)

/* A few queries are taken in groups, and each group is multiplied along this many rows at once. */
#define GROUP_QUERIES 4
#define FEW_ROWS 3
#define FEW_QUERIES (LANES >= 4 ? FLOAT_LANES / 2 : 1)

/* So many columns of the copied rows stay in the nearest cache. */
#define CHUNK_COLUMNS 512
#define COPY_PITCH (CHUNK_COLUMNS + SCREEN_STEP)

/* A sum that a loop carries. If it were unaligned like `floats`, gcc would copy it in each round,
 * and run out of registers. */
typedef float float_sums __attribute__((vector_size(VECTOR_BYTES)));

INLINE floats floats_splat(float value)
{
    return (floats)narrow_splat(4, bits_from_float(value));
}

INLINE floats floats_multiply_add(floats a, floats b, floats c)
{
#ifdef X86
    return X86(fmadd_ps)(a, b, c);
#else
    return a * b + c;
#endif
}

/* Halves the lanes that each sum takes, and leaves each of `a` before one of `b`. */
INLINE floats floats_join(floats a, floats b, unsigned half)
{
    return (floats)words_lower_halves((words)a, (words)b, half) +
           (floats)words_upper_halves((words)a, (words)b, half);
}

INLINE float floats_total(floats values)
{
    UNROLLED
    for (unsigned half = LANES / 2; half > 0; half /= 2)
        values += (floats)words_swap_halves((words)values, half);
    return values[0] + values[1];
}

/* Adds the total of each of four vectors to one of four adjacent floats. */
INLINE void floats_add_totals(float *totals, const float_sums values[4])
{
#if LANES >= 4
    typedef float four_floats VECTOR_OF(4 * sizeof(float));
    floats pairs = floats_join(floats_join(values[0], values[2], LANES / 2),
                               floats_join(values[1], values[3], LANES / 2), LANES / 4);
    if (LANES == 8)
        pairs += (floats)words_swap_halves((words)pairs, 1);
    pairs += (floats)narrow_swap_pairs(4, (words)pairs);
    *(four_floats *)totals +=
        (four_floats){pairs[0], pairs[LANES / 2], pairs[LANES], pairs[3 * LANES / 2]};
#else
    for (size_t i = 0; i < 4; i++)
        totals[i] += floats_total(values[i]);
#endif
}

/* Rounds a vector's worth of adjacent elements to float32. */
INLINE floats floats_load(uint32_t dtype, const char *bytes)
{
    if (dtype == DTYPE_FLOAT32)
        return *(const floats *)bytes;
#ifdef X86
    const x86_half_integers *halves = (const x86_half_integers *)bytes;
    if (dtype == DTYPE_FLOAT16)
        return X86(cvtph_ps)(*halves);
    if (dtype == DTYPE_BFLOAT16)
        return (floats)X86(slli_epi32)(X86(cvtepu16_epi32)(*halves), 16);
    if (dtype == DTYPE_INT8)
        return X86(cvtepi32_ps)(X86(cvtepi8_epi32)(x86_load_part(bytes, FLOAT_LANES)));
    if (dtype == DTYPE_UINT8)
        return X86(cvtepi32_ps)(X86(cvtepu8_epi32)(x86_load_part(bytes, FLOAT_LANES)));
#endif
    reals lower = reals_load(dtype, bytes);
    reals upper = reals_load(dtype, bytes + LANES * dtype_size(dtype));
    floats values;
    UNROLLED
    for (size_t i = 0; i < LANES; i++) {
        values[i] = (float)lower[i];
        values[LANES + i] = (float)upper[i];
    }
    return values;
}

/* ---- Screening ---- */

/* Some columns of the rows that are being screened. */
struct chunk {
    const struct screening *screening;
    const uint64_t *rows;
    uint32_t first, columns;
    float squares[SCREENED_ROWS];
    _Alignas(64) float products[SCREENED_ROWS][PASS_MAX_QUERIES];
    float copies[SCREENED_ROWS][COPY_PITCH];
};

/* The last step may reach back before these elements, so a copy has room there. */
INLINE const char *chunk_row(const struct chunk *chunk, size_t row, uint32_t size, void *room)
{
    const struct job *job = chunk->screening->job;
    if (job->source.strides[0] == size && job->walk.count >= SCREEN_STEP)
        return (const char *)chunk->rows[row] + (size_t)chunk->first * size;
    char *copy = (char *)room + SCREEN_STEP * sizeof(double);
    walk_gather(&job->walk, copy, (struct walk_view){chunk->rows[row], job->source.strides, size},
                chunk->first, chunk->columns);
    return copy;
}

struct row_sums {
    float_sums squares[2], products[2];
};

INLINE void row_take_step(uint32_t dtype, bool is_lone, struct row_sums *sums, size_t parity,
                          const char *bytes, int32_t repeated, const float *query, float *copy)
{
    UNROLLED
    for (size_t i = 0; i < SCREEN_STEP; i += FLOAT_LANES) {
        size_t sum = (parity + i / FLOAT_LANES) % 2;
        floats x = floats_load(dtype, bytes + i * dtype_size(dtype));
        if (repeated > 0)
            x = (floats)((int32s)x & (int32s_counting() + (int32_t)i >= repeated));
        sums->squares[sum] = floats_multiply_add(x, x, sums->squares[sum]);
        if (is_lone)
            sums->products[sum] =
                floats_multiply_add(x, *(const floats *)(query + i), sums->products[sum]);
        else
            *(floats *)(copy + i) = x;
    }
}

/* Adds up each row's squares, and either multiplies it by the lone query or copies it. */
INLINE void chunk_read_as(uint32_t dtype, bool is_lone, struct chunk *chunk, void *room)
{
    const uint32_t size = dtype_size(dtype), whole = chunk->columns / SCREEN_STEP * SCREEN_STEP;
    const float *query = chunk->screening->queries + chunk->first;
    for (size_t row = 0; row < SCREENED_ROWS; row++) {
        const char *bytes = chunk_row(chunk, row, size, room);
        uint64_t ahead = chunk->rows[row + SCREENED_ROWS] + (uint64_t)chunk->first * size;
        float *copy = chunk->copies[row];
        struct row_sums sums = {0};
        size_t i = 0;
        for (; i + 2 * SCREEN_STEP <= whole; i += 2 * SCREEN_STEP) {
            UNROLLED
            for (size_t line = 0; line < 2 * SCREEN_STEP * size * is_lone; line += LINE_BYTES)
                __builtin_prefetch((const void *)(ahead + i * size + line));
            UNROLLED
            for (size_t k = i, parity = 0; parity < 2; parity++, k += SCREEN_STEP)
                row_take_step(dtype, is_lone, &sums, parity, bytes + k * size, 0, query + k,
                              copy + k);
        }
        __builtin_prefetch((const void *)(ahead + (uint64_t)chunk->columns * size - 1));
        if (i < whole)
            row_take_step(dtype, is_lone, &sums, 0, bytes + i * size, 0, query + i, copy + i);
        if (whole < chunk->columns)
            row_take_step(
                dtype, is_lone, &sums, 1, bytes + ((int64_t)chunk->columns - SCREEN_STEP) * size,
                (int32_t)(whole + SCREEN_STEP - chunk->columns), query + whole, copy + whole);
        chunk->squares[row] += floats_total(sums.squares[0] + sums.squares[1]);
        if (is_lone)
            chunk->products[row][0] += floats_total(sums.products[0] + sums.products[1]);
    }
}

/* clang-format off */
#define FOR_EACH_SEARCHABLE_DTYPE(each) \
    each(DTYPE_INT8) each(DTYPE_UINT8) each(DTYPE_FLOAT16) each(DTYPE_BFLOAT16) \
    each(DTYPE_FLOAT32) each(DTYPE_FLOAT64)
/* clang-format on */

static void chunk_read(struct chunk *chunk, void *room)
{
    uint32_t dtype = chunk->screening->job->source.dtype;
#define READ_CASE(each)                                                                            \
    if (dtype == (each) && chunk->screening->query_count == 1)                                     \
        chunk_read_as(each, true, chunk, room);                                                    \
    else if (dtype == (each))                                                                      \
        chunk_read_as(each, false, chunk, room);
    FOR_EACH_SEARCHABLE_DTYPE(READ_CASE)
}

/* Multiplies TILE_ROWS copies by one or two vectors of queries. The first such product prefetches.
 */
INLINE void tile_multiply(size_t vectors, struct chunk *chunk, size_t first_row, size_t query)
{
    const struct job *job = chunk->screening->job;
    size_t width = screen_width((uint32_t)job->walk.count), size = dtype_size(job->source.dtype);
    const float *panel = chunk->screening->queries + query / PANEL_QUERIES * width * PANEL_QUERIES +
                         (size_t)chunk->first * PANEL_QUERIES + query % PANEL_QUERIES;
    const float *copies = chunk->copies[first_row];
    float_sums sums[TILE_ROWS][2];
    UNROLLED
    for (size_t row = 0; row < TILE_ROWS; row++) {
        sums[row][0] = *(const floats *)(chunk->products[first_row + row] + query);
        sums[row][1] = *(const floats *)(chunk->products[first_row + row] + query + FLOAT_LANES);
    }
    for (size_t step = 0; step < chunk->columns; step += SCREEN_STEP) {
        for (size_t row = 0; row < TILE_ROWS && query == 0; row++) {
            uint64_t ahead = chunk->rows[SCREENED_ROWS + first_row + row];
            __builtin_prefetch((const void *)(ahead + (chunk->first + step) * size));
            __builtin_prefetch(
                (const void *)(ahead + (chunk->first + step + SCREEN_STEP / 2) * size));
        }
#pragma GCC unroll 2
        for (size_t i = 0; i < SCREEN_STEP; i++, panel += PANEL_QUERIES, copies++) {
            floats lower = *(const floats *)panel, upper = *(const floats *)(panel + FLOAT_LANES);
            UNROLLED
            for (size_t row = 0; row < TILE_ROWS; row++) {
                floats x = floats_splat(copies[row * COPY_PITCH]);
                sums[row][0] = floats_multiply_add(x, lower, sums[row][0]);
                if (vectors == 2)
                    sums[row][1] = floats_multiply_add(x, upper, sums[row][1]);
            }
        }
    }
    UNROLLED
    for (size_t row = 0; row < TILE_ROWS; row++) {
        *(floats *)(chunk->products[first_row + row] + query) = sums[row][0];
        if (vectors == 2)
            *(floats *)(chunk->products[first_row + row] + query + FLOAT_LANES) = sums[row][1];
    }
}

/* Multiplies a group of queries along FEW_ROWS copies. The first group prefetches. */
INLINE void group_multiply(struct chunk *chunk, size_t first_row, size_t first_query)
{
    const struct job *job = chunk->screening->job;
    size_t width = screen_width((uint32_t)job->walk.count), size = dtype_size(job->source.dtype);
    const float *queries = chunk->screening->queries + first_query * width + chunk->first;
    float_sums sums[FEW_ROWS][GROUP_QUERIES] = {0};
    for (size_t i = 0, end = screen_width(chunk->columns); i < end; i += FLOAT_LANES) {
        UNROLLED
        for (size_t row = 0; row < FEW_ROWS; row++) {
            uint64_t ahead = chunk->rows[SCREENED_ROWS + first_row + row];
            if (first_query == 0) {
                __builtin_prefetch((const void *)(ahead + (chunk->first + i) * size));
                if (size * FLOAT_LANES > LINE_BYTES)
                    __builtin_prefetch(
                        (const void *)(ahead + (chunk->first + i) * size + LINE_BYTES));
            }
            floats x = *(const floats *)(chunk->copies[first_row + row] + i);
            UNROLLED
            for (size_t query = 0; query < GROUP_QUERIES; query++)
                sums[row][query] = floats_multiply_add(
                    x, *(const floats *)(queries + query * width + i), sums[row][query]);
        }
    }
    UNROLLED
    for (size_t row = 0; row < FEW_ROWS; row++)
        floats_add_totals(chunk->products[first_row + row] + first_query, sums[row]);
}

__attribute__((noinline)) static void chunk_multiply_few(struct chunk *chunk)
{
    for (size_t row = 0; row < SCREENED_ROWS; row += FEW_ROWS) {
        group_multiply(chunk, row, 0);
        for (size_t query = GROUP_QUERIES; query < chunk->screening->query_count;
             query += GROUP_QUERIES)
            group_multiply(chunk, row, query);
    }
}

__attribute__((noinline)) static void chunk_multiply(struct chunk *chunk)
{
    size_t count = chunk->screening->query_count;
    for (size_t query = 0; query < count; query += 2 * FLOAT_LANES) {
        for (size_t row = 0; row < SCREENED_ROWS; row += TILE_ROWS) {
            if (count - query > FLOAT_LANES)
                tile_multiply(2, chunk, row, query);
            else
                tile_multiply(1, chunk, row, query);
        }
    }
}

/* Applies screen_rules_out() to a vector of queries at a time. */
INLINE bool row_screen(const struct screening *screening, const float *products, float squares,
                       struct survivors *survivors)
{
    const struct screens *screens = &screening->screens;
    floats norm = floats_splat(screen_row_norm(squares));
    *survivors = (struct survivors){0};
    for (size_t query = 0; query < screening->query_count; query += FLOAT_LANES) {
        floats value = floats_multiply_add(
            *(const floats *)(screens->norm_weights + query), norm,
            floats_multiply_add(*(const floats *)(screens->squares_weights + query),
                                floats_splat(squares), *(const floats *)(products + query)));
        int32s survives = ~(value < *(const floats *)(screens->bars + query));
        for (uint64_t bytes = narrow_true_bytes((words)survives) & 0x1111111111111111; bytes;
             bytes &= bytes - 1)
            survivors->words[query / 64] |= UINT64_C(1)
                                            << (query % 64 + (size_t)__builtin_ctzll(bytes) / 4);
    }
    return survivors->words[0] | survivors->words[1];
}

static bool rows_screen(const struct screening *screening, const uint64_t *rows,
                        struct survivors survivors[SCREENED_ROWS], struct workspace *workspace)
{
    uint32_t columns = (uint32_t)screening->job->walk.count;
    struct chunk chunk;
    chunk.screening = screening;
    chunk.rows = rows;
    for (size_t row = 0; row < SCREENED_ROWS; row++) {
        chunk.squares[row] = 0;
        for (size_t query = 0; query < screening->query_count; query += 2 * FLOAT_LANES) {
            *(floats *)(chunk.products[row] + query) = (floats){0};
            *(floats *)(chunk.products[row] + query + FLOAT_LANES) = (floats){0};
        }
    }
    for (chunk.first = 0; chunk.first < columns; chunk.first += CHUNK_COLUMNS) {
        chunk.columns = (uint32_t)lesser(columns - chunk.first, CHUNK_COLUMNS);
        chunk_read(&chunk, workspace->source);
        if (screening->query_count > FEW_QUERIES)
            chunk_multiply(&chunk);
        else if (screening->query_count > 1)
            chunk_multiply_few(&chunk);
    }
    bool any = false;
    for (size_t row = 0; row < SCREENED_ROWS; row++)
        any |= row_screen(screening, chunk.products[row], chunk.squares[row], &survivors[row]);
    return any;
}

/* ---- Scoring ---- */

static void vector_widen(double *values, struct strided elements, uint32_t dtype, uint32_t columns)
{
    uint32_t done = 0;
#define WIDEN_CASE(each)                                                                           \
    for (; dtype == (each) && elements.stride == dtype_size(each) && done + LANES <= columns;      \
         done += LANES)                                                                            \
        *(reals *)(values + done) = reals_load(each, (const char *)strided_address(elements, done));
    FOR_EACH_SEARCHABLE_DTYPE(WIDEN_CASE)
    for (; done < columns; done++)
        values[done] = search_element((struct search_vector){elements, dtype}, done);
}

/* The first halving adds the terms as they are made. The compiler vectorises these loops. */
INLINE double tile_fold(uint32_t fold, uint32_t scale, const double *row, const double *query,
                        size_t length)
{
    double terms[TILE_LENGTH / 2];
    size_t half = power_ceiling(length) / 2;
    if (half == 0)
        return length > 0 ? search_term(fold, scale, row[0], query[0]) : 0;
    for (size_t i = 0; i < length - half; i++)
        terms[i] = search_term(fold, scale, row[i], query[i]) +
                   search_term(fold, scale, row[half + i], query[half + i]);
    for (size_t i = length - half; i < half; i++)
        terms[i] = search_term(fold, scale, row[i], query[i]) + 0.0;
    while (half /= 2) /* NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign) */
        for (size_t i = 0; i < half; i++)
            terms[i] += terms[half + i];
    return terms[0]; /* NOLINTEND(clang-analyzer-core.uninitialized.Assign) */
}

static double row_fold(uint32_t fold, const double *row, const double *query, uint32_t columns)
{
    struct scaled tiles[SEARCH_MAX_TILES];
    uint32_t count = 0, first = 0;
    do {
        size_t length = lesser(columns - first, TILE_LENGTH);
        const double *x = row + first, *q = query + first;
        double total =
            fold == SEARCH_PRODUCTS  ? tile_fold(SEARCH_PRODUCTS, SCALE_PLAIN, x, q, length)
            : fold == SEARCH_SQUARES ? tile_fold(SEARCH_SQUARES, SCALE_PLAIN, x, q, length)
                                     : tile_fold(SEARCH_DIFFERENCES, SCALE_PLAIN, x, q, length);
        uint32_t scale = search_tile_scale(fold, total);
        if (scale != SCALE_PLAIN)
            total = tile_fold(fold, scale, x, q, length);
        tiles[count++] = search_tile_total(fold, scale, total);
        first += TILE_LENGTH;
    } while (first < columns);
    return search_join_tiles(fold, tiles, count);
}

const struct search_loops SEARCH_LOOPS(KERNELS) = {FEW_QUERIES, rows_screen, vector_widen,
                                                   row_fold};
