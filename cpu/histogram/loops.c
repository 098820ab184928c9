/* Counts the elements of a region into a histogram's cells. */
#include "cpu/histogram/cells.h"
#include "cpu/operand_fetch.h"
#include "cpu/vector/narrow.h"
#include "cpu/vector/prefetch.h"

#define LAG 64          /* counters are added to this many elements after they are chosen */
#define GUESS_ONE 65536 /* a guess is a cell's number in fixed point */
#define BYTE_VALUES 256
#define MAX_REPEATS 4 /* among LAG elements; with more, tallying patterns does not pay */
#define MAX_UNSURE 12 /* in a block; with more, guessing does not pay */

/* ---- Counters ---- */

/* An add to a counter waits for the last. So lanes use different copies of a small table. */
struct counters {
    uint64_t *counts;
    uint32_t copies, stride;
    int32s offsets; /* of each lane's copy */
    int32s spares;  /* where each lane counts what belongs in no cell */
    _Alignas(64) uint32_t pending[LAG];
};

static void counters_start(struct counters *counters, uint64_t *table, uint32_t cells,
                           uint64_t length)
{
    uint64_t room = lesser(MAX_COPIED_CELLS, length / 16);
    counters->counts = table;
    counters->stride = cells + CELL_LANES;
    counters->copies =
        (uint32_t)lesser(power_floor(greater(room / counters->stride, 1)), CELL_LANES);
    for (uint32_t lane = 0; lane < CELL_LANES; lane++) {
        counters->offsets[lane] = (int32_t)((lane & (counters->copies - 1)) * counters->stride);
        counters->spares[lane] = (int32_t)(cells + lane);
    }
    for (size_t i = 0; i < LAG; i += CELL_LANES)
        *(int32s *)(counters->pending + i) = counters->spares;
    memset(table + cells, 0, (counters->copies * counters->stride - cells) * sizeof *table);
}

INLINE void counts_add(uint64_t *counts, const uint32_t *places)
{
    UNROLLED
    for (size_t i = 0; i < CELL_LANES; i++)
        counts[places[i]]++;
}

INLINE uint32_t lanes_count(int32s conditions)
{
    return (uint32_t)__builtin_popcountll(narrow_true_bytes((words)conditions)) / sizeof(int32_t);
}

/* Whether so many of the latest elements share a cell that its few copies hold them up. */
static bool counters_are_crowded(const struct counters *counters)
{
    uint32_t sharing = 0;
    for (size_t i = 0; i < LAG; i += CELL_LANES)
        sharing += lanes_count(*(const int32s *)(counters->pending + i) - counters->offsets ==
                               (int32_t)counters->pending[0]);
    return sharing >= LAG * 3 / 8;
}

/* Leaves all the counts in the first copy. */
static void counters_finish(const struct counters *counters, uint32_t cells)
{
    uint64_t *counts = counters->counts;
    for (size_t i = 0; i < LAG; i += CELL_LANES)
        counts_add(counts, counters->pending + i);
    for (size_t copy = 1; copy < counters->copies; copy++)
        for (size_t cell = 0; cell < cells; cell++)
            counts[cell] += counts[copy * counters->stride + cell];
}

/* ---- Guesses ---- */

/* A guess is x * factor + offset, held between the middles of the outer cells. */
struct guesser {
    float factor, offset, over;
    float special, special_offset; /* one value has an offset of its own */
    int32_t doubt, nan;
};

/*
 * Equal bins are guessed in float32, which has twice the lanes. The five roundings and an edge's
 * drift stay within `doubt`. A value that near an edge is looked up again, except zero, which often
 * is. Returns false if float32 is too coarse for these bins.
 *
 * Guesses err upwards. So where the edges are integers, and other integers are not near them, the
 * only integer that could be guessed wrongly is the last edge, which belongs to the bin below it.
 */
static bool guesser_prepare(struct guesser *guesser, const struct binning *binning, uint32_t dtype)
{
    double scale = binning->scale * GUESS_ONE, over = (binning->bins + 1.5) * GUESS_ONE;
    double reach = (binning->last > -binning->first ? binning->last : -binning->first) * scale;
    double doubt = (4 * reach + over) * 0x1p-24 + binning->drift * GUESS_ONE + 2;
    if (!(doubt < GUESS_ONE / 128.0 && scale > 1e-20 && scale < 1e20))
        return false;
    bool is_sure = !dtype_is_float(dtype) && binning->edge_dtype == DTYPE_FLOAT64 &&
                   binning->low == floor(binning->low) && binning->step == floor(binning->step) &&
                   binning->last == binning->low + binning->bins * binning->step &&
                   scale > 4 * doubt;
    double special = is_sure ? binning->last : 0;
    double cell = cell_of(binning, DTYPE_INT64, (uint64_t)(int64_t)special) + 0.5;
    *guesser = (struct guesser){.factor = (float)scale,
                                .offset = (float)(GUESS_ONE + doubt - binning->low * scale),
                                .over = (float)over,
                                .special = (float)special,
                                .special_offset = (float)(cell * GUESS_ONE - special * scale),
                                .doubt = is_sure ? 0 : (int32_t)(2 * doubt) + 1,
                                .nan = (int32_t)(over + GUESS_ONE)};
    return true;
}

INLINE int32s int32s_choose(int32s condition, int32s yes, int32s no)
{
    return (yes & condition) | (no & ~condition);
}

INLINE int32s float_bits_splat(float value)
{
    return (int32s)(value - (floats){0});
}

INLINE int32s guesses_make(const struct guesser *guesser, floats x)
{
    floats offset =
        (floats)int32s_choose(x == guesser->special, float_bits_splat(guesser->special_offset),
                              float_bits_splat(guesser->offset));
    words guess = (words)(x * guesser->factor + offset);
    guess = floats_extreme(4, true, guess, (words)float_bits_splat(GUESS_ONE / 2.0F));
    guess = floats_extreme(4, false, guess, (words)float_bits_splat(guesser->over));
    return int32s_choose(x != x, /* NOLINT(misc-redundant-expression) */
                         (int32s){0} + guesser->nan,
                         __builtin_convertvector((floats)guess, int32s));
}

/* ---- Blocks ---- */

/* Elements whose number is a multiple of LAG. The mask is NULL if all of them count. */
struct counted_block {
    const char *from;
    const uint8_t *mask;
    size_t count, size;
};

INLINE void block_prefetch(struct counted_block block, size_t i)
{
    for (size_t line = 0; line < LAG * block.size; line += LINE_BYTES)
        __builtin_prefetch(block.from + i * block.size + line + PREFETCH_DISTANCE);
    if (block.mask)
        __builtin_prefetch(block.mask + i + 2 * BLOCK);
}

/* Adding leaves the vector units idle, so each vector of cells is chosen beside earlier adds. */
INLINE void cells_count(struct counters *counters, uint64_t *counts, int32s cells,
                        const uint8_t *mask, size_t i, size_t k)
{
    counts_add(counts, counters->pending + k);
    cells += counters->offsets;
    if (mask)
        cells = (int32s)narrow_choose_if_greater(4, (words){0}, narrow_from_flags(4, mask + i + k),
                                                 (words)cells, (words)counters->spares);
    *(int32s *)(counters->pending + k) = cells;
}

/* Looks up the cells of the lanes whose bytes have bits set. Returns how many they are. */
static __attribute__((noinline)) uint32_t cells_mend(const struct binning *binning, uint32_t dtype,
                                                     const char *from, uint64_t bytes,
                                                     int32s *cells)
{
    uint32_t mended = 0;
    for (bytes &= 0x1111111111111111; bytes; bytes &= bytes - 1, mended++) {
        size_t lane = (size_t)__builtin_ctzll(bytes) / 4;
        uint64_t wide = dtype_load(dtype, (uintptr_t)from + lane * dtype_size(dtype));
        (*cells)[lane] = (int32_t)cell_of(binning, dtype, wide);
    }
    return mended;
}

/* Gives the guessed cells of a vector, and returns a bit for each byte of those that are in doubt.
 */
INLINE uint64_t cells_guess(const struct guesser *guesser, const float *values, int32s *cells)
{
    int32s guesses = guesses_make(guesser, *(const floats *)values);
    *cells = guesses >> __builtin_ctz(GUESS_ONE);
    return narrow_true_bytes((words)((guesses & (GUESS_ONE - 1)) < guesser->doubt));
}

static bool cells_guess_or_find(const struct binning *binning, uint32_t dtype,
                                const struct cell_index *index, const void *from, uint32_t *cells,
                                size_t count, bool guesses)
{
    _Alignas(64) float converted[BLOCK];
    const float *values = dtype == DTYPE_FLOAT32 ? from : converted;
    struct guesser prepared;
    size_t done = 0, size = dtype_size(dtype);
    uint32_t unsure = 0;
    guesses =
        guesses && count >= LAG && !index->patterns && guesser_prepare(&prepared, binning, dtype);
    if (guesses) {
        const struct guesser guesser = prepared;
        convert(converted, NULL, from, dtype, values == converted ? count : 0);
        for (; done + CELL_LANES <= count && unsure <= MAX_UNSURE; done += CELL_LANES) {
            uint64_t doubts = cells_guess(&guesser, values + done, (int32s *)(cells + done));
            if (__builtin_expect(doubts != 0, 0))
                unsure += cells_mend(binning, dtype, (const char *)from + done * size, doubts,
                                     (int32s *)(cells + done));
        }
    }
    if (done < count)
        cells_find(binning, dtype, index, (const char *)from + done * size, cells + done,
                   count - done);
    return guesses && unsure <= MAX_UNSURE;
}

/* Returns whether few enough guesses were unsure for guessing to go on. */
INLINE bool block_guess_as(const struct job *job, struct counters *counters, struct guesser guesser,
                           struct counted_block block)
{
    _Alignas(64) float converted[BLOCK];
    const float *values = job->source.dtype == DTYPE_FLOAT32 ? (const void *)block.from : converted;
    uint64_t *counts = counters->counts;
    uint32_t unsure = 0;
    convert(converted, NULL, block.from, job->source.dtype, values == converted ? block.count : 0);
    for (size_t i = 0; i < block.count; i += LAG) {
        block_prefetch(block, i);
        UNROLLED
        for (size_t k = 0; k < LAG; k += CELL_LANES) {
            int32s cells;
            uint64_t doubts = cells_guess(&guesser, values + i + k, &cells);
            if (__builtin_expect(doubts != 0, 0)) {
                int32s mended = cells;
                unsure += cells_mend(&job->histogram.binning, job->source.dtype,
                                     block.from + (i + k) * block.size, doubts, &mended);
                cells = mended;
            }
            cells_count(counters, counts, cells, block.mask, i, k);
        }
    }
    return unsure <= MAX_UNSURE;
}

/* The loop is compiled apart, with a mask and without, or gcc makes it a tenth slower. */
static __attribute__((noinline)) bool block_guess(const struct job *job, struct counters *counters,
                                                  const struct guesser *guesser,
                                                  struct counted_block block)
{
    if (block.mask)
        return block_guess_as(job, counters, *guesser, block);
    return block_guess_as(job, counters, *guesser,
                          (struct counted_block){block.from, NULL, block.count, block.size});
}

/* Counts at once all the lanes of a vector that share the cell of its first, and returns whether
 * they were many. That suits values that are sorted, change slowly or are mostly zero. */
static bool block_count_crowded(const struct job *job, struct counters *counters,
                                const struct cell_index *index, struct counted_block block,
                                bool *guesses)
{
    _Alignas(64) uint32_t cells[BLOCK];
    uint64_t *counts = counters->counts;
    size_t shared = 0;
    if (!cells_guess_or_find(&job->histogram.binning, job->source.dtype, index, block.from, cells,
                             block.count, *guesses) &&
        !index->patterns)
        *guesses = false;
    for (size_t i = 0; i < block.count; i += LAG) {
        block_prefetch(block, i);
        UNROLLED
        for (size_t k = 0; k < LAG; k += CELL_LANES) {
            int32s all = *(const int32s *)(cells + i + k), shares = all == (int32_t)cells[i + k];
            shared += lanes_count(shares) - 1;
            if (block.mask)
                shares &= (int32s)narrow_from_flags(4, block.mask + i + k) < 0;
            counts[cells[i + k]] += lanes_count(shares);
            cells_count(counters, counts, int32s_choose(shares, counters->spares, all), block.mask,
                        i, k);
        }
    }
    return shared >= block.count / 4;
}

static void block_find(const struct job *job, struct counters *counters,
                       const struct cell_index *index, struct counted_block block)
{
    _Alignas(64) uint32_t cells[BLOCK];
    uint64_t *counts = counters->counts;
    cells_find(&job->histogram.binning, job->source.dtype, index, block.from, cells, block.count);
    for (size_t i = 0; i < block.count; i += LAG) {
        block_prefetch(block, i);
        UNROLLED
        for (size_t k = 0; k < LAG; k += CELL_LANES)
            cells_count(counters, counts, *(const int32s *)(cells + i + k), block.mask, i, k);
    }
}

/* Bytes are counted by their values, and only those counts are sorted into cells. */
static void block_tally_bytes(struct counters *counters, struct counted_block block)
{
    uint64_t *counts = counters->counts;
    for (size_t i = 0; i < block.count; i += LAG) {
        block_prefetch(block, i);
        UNROLLED
        for (size_t k = 0; k < LAG; k += CELL_LANES)
            cells_count(counters, counts,
                        -(int32s)narrow_from_flags(4, (const uint8_t *)block.from + i + k),
                        block.mask, i, k);
    }
}

/* How many of the first LAG 16-bit elements lie in runs, or in periods that divide 12. */
static uint32_t block_count_repeats(struct counted_block block)
{
    const raw16 *elements = (const raw16 *)block.from;
    uint16_t repeats = 0;
    if (block.count <= LAG)
        return LAG;
    for (size_t i = 0; i < LAG; i++)
        repeats += (elements[i] == elements[i + 1]) | (elements[i] == elements[i + 12]);
    return repeats;
}

INLINE void block_tally_patterns_as(uint64_t *table, uint8_t *tally, const struct cell_index *index,
                                    struct counted_block block)
{
    for (size_t i = 0; i < block.count; i += LAG) {
        block_prefetch(block, i);
#pragma GCC unroll 64
        for (size_t k = 0; k < LAG; k++) {
            size_t pattern = ((const raw16 *)block.from)[i + k];
            uint8_t *count = tally + pattern;
            /* Without a mask, gcc's code for the builtin is a fifth slower than an increment. */
            bool carries = block.mask
                               ? __builtin_add_overflow(*count, block.mask[i + k] != 0, count)
                               : ++*count == 0;
            if (__builtin_expect(carries, 0))
                table[index->patterns[pattern]] += UINT8_MAX + 1;
        }
    }
}

/* Counters of one byte mostly stay in the nearest cache, and each passes its carry to the table.
 * They have no copies, so adds to a pattern that keeps coming would wait for each other. */
static __attribute__((noinline)) void block_tally_patterns(uint64_t *table, uint8_t *tally,
                                                           const struct cell_index *index,
                                                           struct counted_block block)
{
    if (block.mask)
        block_tally_patterns_as(table, tally, index,
                                (struct counted_block){block.from, block.mask, block.count, 2});
    else
        block_tally_patterns_as(table, tally, index,
                                (struct counted_block){block.from, NULL, block.count, 2});
}

/* With no mask, a pattern of 16 bits leads straight to its counter, in one of four copies. */
static void block_look_up(const struct counters *counters, const struct cell_index *index,
                          struct counted_block block)
{
    const uint32_t *patterns = (const uint32_t *)index->patterns;
    uint64_t *copies[4];
    UNROLLED
    for (size_t i = 0; i < 4; i++) {
        copies[i] = counters->counts + counters->offsets[i];
        __asm__("" : "+r"(copies[i])); /* or the compiler would add the offset for each element */
    }
    for (size_t i = 0; i < block.count; i += LAG) {
        block_prefetch(block, i);
#pragma GCC unroll 64
        for (size_t k = 0; k < LAG; k++)
            copies[k % 4][patterns[((const raw16 *)block.from)[i + k]]]++;
    }
}

INLINE size_t selected_pack(uint32_t size, char *to, struct counted_block block)
{
    size_t packed = 0;
    for (size_t i = 0; i < block.count; i += LAG) {
        block_prefetch(block, i);
#pragma GCC unroll 8
        for (size_t k = i; k < i + LAG; k++) {
            element_write((uintptr_t)to + packed * size, size,
                          element_read((uintptr_t)block.from + k * size, size));
            packed += block.mask[k] != 0;
        }
    }
    return packed;
}

/* With many bins each lookup misses the cache, so masked elements of 4 or 8 bytes go first. */
static void block_pack_and_find(const struct job *job, uint64_t *counts,
                                const struct cell_index *index, struct counted_block block)
{
    _Alignas(64) char packed[BLOCK * sizeof(uint64_t)];
    _Alignas(64) uint32_t cells[BLOCK];
    size_t count =
        block.size == 8 ? selected_pack(8, packed, block) : selected_pack(4, packed, block);
    cells_find(&job->histogram.binning, job->source.dtype, index, packed, cells, count);
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        counts[cells[i]]++;
}

/* Fills up a last block with masked zeros. It may already lie in the arrays. */
static void block_pad(struct counted_block *block, char *elements, uint8_t *mask)
{
    size_t count = block->count, padded = divide_up(count, LAG) * LAG;
    block->from = memmove(elements, block->from, count * block->size);
    block->mask = block->mask ? memmove(mask, block->mask, count) : memset(mask, 1, count);
    block->count = padded;
    memset(elements + count * block->size, 0, (padded - count) * block->size);
    memset(mask + count, 0, padded - count);
}

static void count_run(const struct job *job, struct evaluator *evaluator,
                      const struct region *region, const struct cell_index *index, uint64_t *table,
                      uint8_t *pattern_tally)
{
    _Alignas(64) char gathered[BLOCK * sizeof(uint64_t)];
    _Alignas(64) uint8_t kept[BLOCK];
    uint32_t cells = job->histogram.binning.bins + HISTOGRAM_EXTRAS;
    struct counters counters;
    struct guesser guesser = {0};
    size_t size = dtype_size(job->source.dtype);
    uint64_t tally[MAX_COPIED_CELLS];
    bool tallies = size == 1 && index->patterns && region->length >= BLOCK;
    if (tallies)
        counters_start(&counters, memset(tally, 0, BYTE_VALUES * sizeof *tally), BYTE_VALUES,
                       region->length);
    else
        counters_start(&counters, table, cells, region->length);
    bool guesses = region->length >= 16 &&
                   guesser_prepare(&guesser, &job->histogram.binning, job->source.dtype);
    bool has_patterns = size == 2 && index->patterns, is_crowded = false;
    /* Four copies are enough for any values, and four lanes too few to gain by sharing. */
    bool may_crowd = !tallies && counters.copies < 4 && CELL_LANES > 4;
    for (uint64_t number = 0; number * BLOCK < region->length; number++) {
        struct region part = region_part(region, number, BLOCK);
        struct counted_block block = {.count = part.length, .size = size};
        if (job->mask.dtype)
            block.mask = operand_fetch(job, evaluator, &job->mask, &part, kept);
        block.from = operand_fetch(job, evaluator, &job->source, &part, gathered);
        if (block.count % LAG != 0)
            block_pad(&block, gathered, kept);
        uint32_t repeats =
            has_patterns && (pattern_tally || may_crowd) ? block_count_repeats(block) : 0;
        if (may_crowd && !is_crowded)
            is_crowded = has_patterns ? repeats >= LAG * 3 / 4 : counters_are_crowded(&counters);
        if (is_crowded)
            is_crowded = block_count_crowded(job, &counters, index, block, &guesses);
        else if (tallies)
            block_tally_bytes(&counters, block);
        else if (pattern_tally && repeats <= MAX_REPEATS)
            block_tally_patterns(table, pattern_tally, index, block);
        else if (guesses)
            guesses = block_guess(job, &counters, &guesser, block);
        else if (block.mask && size >= 4 && cells > MAX_COPIED_CELLS)
            block_pack_and_find(job, counters.counts, index, block);
        else if (block.mask || !has_patterns)
            block_find(job, &counters, index, block);
        else
            block_look_up(&counters, index, block);
    }
    counters_finish(&counters, tallies ? BYTE_VALUES : cells);
    for (size_t byte = 0; tallies && byte < BYTE_VALUES; byte++)
        table[index->patterns[byte]] += tally[byte];
}

const struct histogram_loops HISTOGRAM_LOOPS(KERNELS) = {index_fill, cells_guess_or_find,
                                                         count_run};
