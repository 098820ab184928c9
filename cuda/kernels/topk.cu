/* Top k: cuda/topk/topk.c says how these two kernels work together. */
#include "cuda/kernels/batch.cuh"
#include "cuda/topk/launch.h"

#define TOPK_KERNEL(name, blocks)                                                                  \
    extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, blocks)                            \
        name(const __grid_constant__ topk_launch given)

/* Puts hit `index` of a list where the launch wants it. `list` counts through all the rows. */
DEVICE_INLINE void list_write(const topk_launch &given, uint32_t list, uint64_t row, uint32_t index,
                              hit value)
{
    if (given.to.address) {
        pointer_to<hit>(given.to.address)[list * given.to.width + index] = value;
        return;
    }
    const span results = {row, 0, 0};
    topk_write(&given.topk, row_address(given.launch, given.topk.values, results),
               row_address(given.launch, given.topk.positions, results), index, value);
}

/* The hits that a warp keeps in shared memory. All its lanes hold the same members. */
struct shortlist {
    hit *hits;
    uint32_t count;
    hit bar; /* No hit that does not precede this is among the best k. */

    /* Sorts the hits by a bitonic network, keeps the best k, and raises the bar if it can. */
    MEMBER_INLINE void trim(uint32_t k)
    {
        uint32_t length = count > 1 ? 2u << power_log2(count - 1) : 0;
#pragma unroll 1
        for (uint32_t i = count + thread_lane(); i < length; i += WARP_THREADS)
            hits[i] = hit_missing();
        __syncwarp();
#pragma unroll 1
        for (uint32_t run = 2; run <= length; run *= 2) {
#pragma unroll 1
            for (uint32_t distance = run / 2; distance > 0; distance /= 2) {
#pragma unroll 1
                for (uint32_t pair = thread_lane(); pair < length / 2; pair += WARP_THREADS) {
                    uint32_t low = 2 * pair - (pair & (distance - 1));
                    hit first = hits[low], second = hits[low + distance];
                    if (hit_precedes(second, first) == ((low & run) == 0)) {
                        hits[low] = second;
                        hits[low + distance] = first;
                    }
                }
                __syncwarp();
            }
        }
        count = min(count, k);
        if (count == k && hit_precedes(hits[k - 1], bar))
            bar = hits[k - 1];
        __syncwarp();
    }

    /* Takes a hit from each lane that has one. */
    MEMBER_INLINE void offer(const topk_launch &given, bool has_hit, hit own)
    {
        bool is_kept = has_hit && hit_precedes(own, bar);
        uint32_t keepers = __ballot_sync(ALL_LANES, is_kept);
        if (count + __popc(keepers) > given.room)
            trim((uint32_t)given.topk.k);
        if (is_kept)
            hits[count + __popc(keepers & ((1u << thread_lane()) - 1))] = own;
        count += __popc(keepers);
    }
};

/* Loads a batch, and leaves selected only the elements whose rank is within the limit. */
DEVICE_INLINE void batch_sieve(batch_words &raw, batch &batch, const topk_launch &given,
                               uint64_t row, uint64_t limit)
{
    const launch &launch = given.launch;
    const ranking &ranking = given.topk.ranking;
    batch_offsets(raw, batch, launch, row, launch.job.source.strides);
    uint32_t passed = 0;
    if (launch.source_size == 8) {
        batch_read<uint64_t>(raw, batch);
        batch_each([&](int i) {
            passed |= (element_rank_64(ranking, ranking.infinity != 0, raw[i]) <= limit) << i;
        });
        batch.selected &= passed;
        return;
    }
    if (launch.source_size == 4)
        batch_read<uint32_t>(raw, batch);
    else if (launch.source_size == 2)
        batch_read<uint16_t>(raw, batch);
    else
        batch_read<uint8_t>(raw, batch);
    batch_each([&](int i) {
        uint32_t rank = element_rank_32(ranking, ranking.infinity != 0, (uint32_t)raw[i]);
        passed |= (rank <= (uint32_t)limit) << i;
    });
    batch.selected &= passed;
}

/* Offers the list `length` places from `first` on, which are at most a round. */
DEVICE_INLINE void round_offer(shortlist &list, const topk_launch &given, const row_addresses &row,
                               uint64_t first, uint32_t length)
{
    const launch &launch = given.launch;
    const ranking &ranking = given.topk.ranking;
    const bool is_transposed = launch.job.flags & JOB_TRANSPOSED;
    uint64_t limit;
    if (!topk_limit(ranking, list.bar, is_transposed ? 0 : first, &limit))
        return;
    batch batch = batch_at(first, thread_lane(), WARP_THREADS, length);
    batch_apply_mask(batch, launch, row.mask);
    batch_words raw;
    batch_sieve(raw, batch, given, row.source, limit);
    const bool skips_nan = launch.job.flags & JOB_SKIP_NAN && ranking.infinity;
#pragma unroll 1
    for (; __any_sync(ALL_LANES, batch.selected); batch.selected >>= 1) {
        uint64_t position[1] = {batch.first}, place[1] = {batch.first};
        if (is_transposed)
            offsets_find(position, place, 0, launch.job.walk, launch.walk_divisors,
                         given.topk.position_strides);
        list.offer(given, batch.has(0) && !(skips_nan && element_is_nan_64(ranking, raw[0])),
                   topk_hit(ranking, raw[0], position[0]));
        /* A loop that indexed the batch instead would need local memory. */
        batch_each([&](int i) { raw[i] = raw[min(i + 1, BATCH_LENGTH - 1)]; });
        batch.first += WARP_THREADS;
    }
}

/* Each warp lists the best of one chunk. Its last places go first, since otherwise each element of
 * rising data would beat the bar. */
TOPK_KERNEL(topk_select, 3)
{
    __shared__ hit hits[BLOCK_HITS];
    const launch &launch = given.launch;
    const uint32_t warp = warp_uniform(threadIdx.x / WARP_THREADS);
    const uint32_t number = blockIdx.x * (blockDim.x / WARP_THREADS) + warp;
    if (number >= launch.rows * launch.chunks)
        return;
    team team = {number / launch.chunks, number % launch.chunks, thread_lane(), thread_lane() == 0};
    team.span = row_span(launch, team.row);
    /* One lane reads the offsets, so that all agree even if a client is rewriting them. */
    if (team.leads)
        team_read_segment(team, launch);
    team.span.start = __shfl_sync(ALL_LANES, team.span.start, 0);
    team.span.length = __shfl_sync(ALL_LANES, team.span.length, 0);

    const uint32_t k = (uint32_t)given.topk.k, offset = team.chunk * given.chunk_places;
    const uint64_t first = launch.first_place + offset;
    const uint32_t length =
        span_remaining(team.span, first, min(given.chunk_places, (uint32_t)launch.places - offset));
    const row_addresses row = row_addresses_find(launch, team.span);
    shortlist list = {hits + warp * given.room, 0,
                      given.carry ? pointer_to<const hit>(given.carry)[k - 1] : hit_missing()};
    const uint32_t rounds = (length + ROUND_PLACES - 1) / ROUND_PLACES;
    const uint32_t tail = rounds > 2 * (k / ROUND_PLACES + 2) ? k / ROUND_PLACES + 2 : 0;
#pragma unroll 1
    for (uint32_t i = 0; i < rounds; i++) {
        uint32_t start = (i < tail ? rounds - 1 - i : i - tail) * ROUND_PLACES;
        round_offer(list, given, row, first + start, min(length - start, ROUND_PLACES));
        if (i + 1 == tail || i + 1 == rounds)
            list.trim(k);
    }
#pragma unroll 1
    for (uint32_t i = thread_lane(); i < given.to.width; i += WARP_THREADS)
        list_write(given, number, team.span.row, i, i < list.count ? list.hits[i] : hit_missing());
}

/* Each thread finds one hit of a merged list, by a search for how many before it are from each
 * side. With a carry, that is the right side. */
TOPK_KERNEL(topk_merge, 4)
{
    const hit_lists &from = given.from, &to = given.to;
    if (thread_number() >= given.launch.rows * to.count * to.width)
        return;
    const uint32_t list = thread_number() / to.width, index = thread_number() % to.width;
    const uint32_t row = list / to.count, pair = list % to.count;
    const hit *left =
        pointer_to<const hit>(from.address) + (row * from.count + 2 * pair) * from.width;
    const hit *right = given.carry ? pointer_to<const hit>(given.carry) : left + from.width;
    const uint32_t right_width = given.carry                 ? (uint32_t)given.topk.k
                                 : 2 * pair + 1 < from.count ? from.width
                                                             : 0;
    uint32_t low = index > right_width ? index - right_width : 0, high = min(index, from.width);
#pragma unroll 1
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (hit_precedes(right[index - 1 - middle], left[middle]))
            high = middle;
        else
            low = middle + 1;
    }
    hit next = low < from.width ? left[low] : hit_missing();
    if (index - low < right_width && hit_precedes(right[index - low], next))
        next = right[index - low];
    list_write(given, list, row_span(given.launch, row).row, index, next);
}
