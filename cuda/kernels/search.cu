/* The kernels of a search, in the order in which they run (cuda/search/launch.h). */
#include "cuda/kernels/search/score.cuh"
#include "cuda/kernels/search/screens.cuh"

#define SEARCH_KERNEL(name, blocks)                                                                \
    extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, blocks)                            \
        name(const __grid_constant__ search_round round)

/* How many hits a lane loads before it compares one. */
constexpr int HIT_BATCH = 8;

DEVICE_INLINE screen screen_behind(const query_state &own, uint32_t columns, hit last)
{
    uint32_t metric = own.query.metric;
    double threshold = last.row == (uint64_t)MISSING_ROW ? search_worst_score(metric)
                                                         : search_score_of_rank(metric, last.rank);
    return screen_make(metric, columns, own.norm, threshold);
}

/* Makes both copies from one reading of each element. Returns whether all of them are finite. */
DEVICE_INLINE bool query_copy(const search_round &round, const search_query &query)
{
    bool is_finite = true;
    uint32_t padded = (round.columns + SCREEN_COLUMN_STEP - 1) & ~(SCREEN_COLUMN_STEP - 1u);
#pragma unroll 1
    for (uint32_t column = threadIdx.x; column < padded; column += BLOCK_THREADS) {
        double value = 0;
        if (column < round.columns && query.k > 0) {
            value = search_element({query.elements, query.dtype}, column);
            round.exact_queries[blockIdx.x * round.columns + column] = value;
        }
        round.screen_queries[column * round.width + blockIdx.x] = (float)value;
        is_finite &= value_is_finite(value);
    }
    return __syncthreads_and(is_finite);
}

/* A block takes each query, including those that only fill up the screen's width. */
SEARCH_KERNEL(search_prepare, 2)
{
    if (!round.state)
        return;
    query_state &own = round.state->queries[blockIdx.x];
    if (threadIdx.x < sizeof own / sizeof(raw64))
        ((raw64 *)&own)[threadIdx.x] =
            ((const raw64 *)&round.mail->queries[blockIdx.x])[threadIdx.x];
    if (thread_number() == 0)
        round.state->stalled_round = round.state->candidate_count = 0;
    __syncthreads();

    /* Earlier hits that are out of order leave gaps in a merge, which must show nothing stale. */
    const search_query &query = own.query;
    hit *best = round.best + own.first_best;
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < query.k; i += BLOCK_THREADS)
        round.next_best[own.first_best + i] = best[i] =
            query.resumes ? hit_read(&query, i) : hit_missing();
    bool is_finite = query_copy(round, query);
    if (threadIdx.x >= WARP_THREADS || query.k == 0)
        return;

    const double *exact = round.exact_queries + blockIdx.x * round.columns;
    double norm = row_fold(SEARCH_SQUARES, {{(uint64_t)exact, sizeof *exact}, DTYPE_FLOAT64}, exact,
                           round.columns);
    if (threadIdx.x > 0)
        return;
    own.norm = norm;
    round.mail->is_not_finite[blockIdx.x] = !is_finite;
    /* Every cosine with a query of zeros is NaN. */
    if (!is_finite || (query.metric == METRIC_COSINE && norm == 0))
        own.query.row_count = 0;
    else
        own.screen = screen_behind(own, round.columns, best[query.k - 1]);
}

SEARCH_KERNEL(search_screen_1, 3)
{
    if (round.state)
        one_query_screen(round);
}

SEARCH_KERNEL(search_screen_16, 3)
{
    if (round.state)
        tile_screen<16, 32>().run(round);
}

SEARCH_KERNEL(search_screen_32, 3)
{
    if (round.state)
        tile_screen<32, 32>().run(round);
}

SEARCH_KERNEL(search_screen_64, 2)
{
    if (round.state)
        tile_screen<64, 16>().run(round);
}

SEARCH_KERNEL(search_screen_128, 2)
{
    if (round.state)
        tile_screen<128, 8>().run(round);
}

/* Warps share out the candidates, and list those that beat their query's k-th best. */
SEARCH_KERNEL(search_rescore, 3)
{
    if (!round.state || warp_uniform(round_has_stalled(round)))
        return;
    uint32_t count = warp_uniform(round.state->candidate_count);
    for (uint32_t i = warp_uniform(thread_number() / WARP_THREADS); i < count;
         i += gridDim.x * BLOCK_WARPS) {
        candidate candidate = round.candidates[i];
        query_state &own = round.state->queries[candidate.query];
        uint32_t metric = warp_uniform(own.query.metric);
        search_vector row = {{row_address(round, candidate.row), round.column_stride}, round.dtype};
        double score = row_score(metric, row, round.exact_queries + candidate.query * round.columns,
                                 own.norm, round.columns);
        if (thread_lane() > 0 || bits_are_nan(bits_from_double(score)))
            continue;
        hit found = {search_rank(metric, score),
                     round.first_row + candidate.row + own.query.row_offset};
        if (!hit_precedes(found, round.best[own.first_best + own.query.k - 1]))
            continue;
        uint32_t slot = atomicAdd(&own.hit_count, 1);
        if (slot < MAX_ROUND_HITS)
            round.hits[candidate.query * MAX_ROUND_HITS + slot] = found;
        else
            round.state->stalled_round = round.number;
    }
}

/* How many of `count` hits in order come before `entry`. */
DEVICE_INLINE uint32_t best_count_before(const hit *best, uint32_t count, hit entry)
{
    uint32_t low = 0;
    while (low < count) {
        uint32_t middle = (low + count) / 2;
        if (hit_precedes(best[middle], entry))
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* The same for hits in any order, by a whole warp. It may stop once it has counted `enough`. */
DEVICE_INLINE uint32_t hits_count_before(const hit *hits, uint32_t count, hit entry,
                                         uint32_t enough)
{
    uint32_t before = 0;
#pragma unroll 1
    for (uint32_t first = 0; first < count && before < enough; first += HIT_BATCH * WARP_THREADS) {
        ulonglong2 batch[HIT_BATCH];
#pragma unroll
        for (int i = 0; i < HIT_BATCH; i++) {
            uint32_t index = first + i * WARP_THREADS + thread_lane();
            batch[i] = index < count ? __ldg((const ulonglong2 *)hits + index)
                                     : ulonglong2{UINT64_MAX, UINT64_MAX};
        }
#pragma unroll
        for (int i = 0; i < HIT_BATCH; i++)
            before +=
                __popc(__ballot_sync(ALL_LANES, hit_precedes({batch[i].x, batch[i].y}, entry)));
    }
    return before;
}

/*
 * An entry's new place is the number of entries that come before it, among the best so far and the
 * round's hits. So warps can place the entries independently, and nothing is sorted. The blocks are
 * dealt out to the queries in turn.
 */
SEARCH_KERNEL(search_merge, 4)
{
    if (!round.state)
        return;
    bool has_stalled = round_has_stalled(round);
    if (thread_number() == 0) {
        round.mail->has_stalled = has_stalled;
        round.state->candidate_count = 0;
    }
    if (warp_uniform(has_stalled))
        return;
    uint32_t index = blockIdx.x % round.query_count;
    query_state &own = round.state->queries[index];
    const hit *best = round.best + own.first_best, *hits = round.hits + index * MAX_ROUND_HITS;
    uint32_t k = warp_uniform(own.query.k), count = warp_uniform(own.hit_count);
    uint32_t warp = blockIdx.x / round.query_count * BLOCK_WARPS + threadIdx.x / WARP_THREADS;
    for (uint32_t i = warp_uniform(warp); i < k + count;
         i += gridDim.x / round.query_count * BLOCK_WARPS) {
        hit entry = i < k ? best[i] : hits[i - k];
        uint32_t place = i < k ? i : 0;
        place += hits_count_before(hits, count, entry, k - place);
        if (thread_lane() > 0 || place >= k)
            continue;
        if (i >= k)
            place += best_count_before(best, k - place, entry);
        if (place >= k)
            continue;
        if (round.is_last) {
            hit_write(&own.query, place, entry);
            continue;
        }
        round.next_best[own.first_best + place] = entry;
        if (place == k - 1 && own.query.row_count > 0)
            own.screen = screen_behind(own, round.columns, entry);
    }
}
