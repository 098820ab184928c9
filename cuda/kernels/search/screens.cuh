/* The two ways to screen a round's rows: for one query, and for a tile of several. */
#ifndef CUDA_KERNELS_SEARCH_SCREENS_CUH
#define CUDA_KERNELS_SEARCH_SCREENS_CUH

#include "cuda/kernels/search/rows.cuh"

/* Returns false if there is no room, which stalls the round. */
DEVICE_INLINE bool candidate_add(const search_round &round, uint32_t query, uint32_t row)
{
    uint32_t slot = atomicAdd(&round.state->candidate_count, 1);
    if (slot < round.max_candidates)
        round.candidates[slot] = {query, row};
    else
        round.state->stalled_round = round.number;
    return slot < round.max_candidates;
}

DEVICE_INLINE float products_add(float4 a, float4 b, float sum)
{
    return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
}

/* A team of adjacent threads takes each row, straight from memory. */
DEVICE_INLINE void one_query_screen(const search_round &round)
{
    __shared__ uint32_t rows[BLOCK_THREADS];
    __shared__ float2 totals[BLOCK_THREADS];
    uint32_t count = rows_gather(round, round.block_rows, rows);
    uint32_t team_log = power_log2(round.team), step = round.team * GROUP_SLOTS;
    uint32_t member = threadIdx.x & (round.team - 1);
    for (uint32_t taken = 0; taken < count; taken += BLOCK_THREADS >> team_log) {
        uint32_t slot = taken + (threadIdx.x >> team_log);
        uint32_t end = slot < count ? round.columns : 0;
        uint64_t row = slot < count ? row_address(round, rows[slot]) : 0;
        float product = 0, squares = 0;
#pragma unroll 1
        for (uint32_t first = member * GROUP_SLOTS; first < end; first += SCREEN_GROUPS * step) {
            row_groups<SCREEN_GROUPS> groups;
            groups.load(round, row, first, step, end);
            const float4 *query = (const float4 *)(round.screen_queries + first);
            float4 factors[SCREEN_GROUPS];
#pragma unroll
            for (int i = 0; i < SCREEN_GROUPS; i++)
                factors[i] = first + i * step < end ? __ldg(query + i * round.team) : float4{};
            groups.each(round, [&](int i, float4 values) {
                product = products_add(values, factors[i], product);
                squares = products_add(values, values, squares);
            });
        }
#pragma unroll
        for (uint32_t gap = WARP_THREADS / 2; gap > 0; gap /= 2)
            if (gap < round.team) {
                product += __shfl_xor_sync(ALL_LANES, product, gap);
                squares += __shfl_xor_sync(ALL_LANES, squares, gap);
            }
        if (member == 0 && slot < count)
            totals[slot] = {product, squares};
    }
    __syncthreads();
    if (threadIdx.x >= count)
        return;
    float2 total = totals[threadIdx.x];
    if (!screen_rules_out(round.state->queries[0].screen, total.x, total.y,
                          screen_row_norm(total.y)))
        candidate_add(round, 0, rows[threadIdx.x]);
}

/*
 * A block multiplies SCREEN_TILE_ROWS rows by `width` queries, `depth` columns at a time. It loads
 * the next columns into registers while it works on those in shared memory. Its threads form a
 * square, and each keeps the products of 8 rows with a sixteenth of the queries in registers.
 */
template <int width, int depth>
struct tile_screen {
    static constexpr int SIDE = 16, ROWS = SCREEN_TILE_ROWS / SIDE, QUERIES = width / SIDE;
    /* Two threads load each row. The padding puts their stores in different banks. */
    static constexpr int LOAD_STEP = 2 * GROUP_SLOTS, PADDED_ROWS = SCREEN_TILE_ROWS + 4;
    static constexpr int QUERY_VECTORS = depth * width / 4;
    static_assert(QUERY_VECTORS <= BLOCK_THREADS && SCREEN_COLUMN_STEP % depth == 0);

    struct alignas(VECTOR_BYTES) stage {
        float rows[depth][PADDED_ROWS];
        float queries[depth][width];
    };

    float products[ROWS][QUERIES] = {};

    /* A thread's rows, or queries, come in runs of up to four, so that it loads them as vectors. */
    template <int count>
    static MEMBER_INLINE uint32_t owned(uint32_t thread, uint32_t i)
    {
        constexpr int run = count < 4 ? count : 4;
        return (i / run * SIDE + thread) * run + i % run;
    }

    template <int count>
    static MEMBER_INLINE void owned_load(float (&values)[count], const float *all, uint32_t thread)
    {
        struct alignas(count < 4 ? 4 * count : VECTOR_BYTES) run {
            float values[count < 4 ? count : 4];
        };
#pragma unroll
        for (int i = 0; i < count; i += 4) {
            run loaded = *(const run *)(all + owned<count>(thread, i));
#pragma unroll
            for (int j = 0; j < 4 && j < count; j++)
                values[i + j] = loaded.values[j];
        }
    }

    MEMBER_INLINE void stage_multiply(const stage &stage)
    {
#pragma unroll 8
        for (int column = 0; column < depth; column++) {
            float rows[ROWS], queries[QUERIES];
            owned_load(rows, stage.rows[column], threadIdx.x / SIDE);
            owned_load(queries, stage.queries[column], threadIdx.x % SIDE);
#pragma unroll
            for (int i = 0; i < ROWS; i++)
#pragma unroll
                for (int j = 0; j < QUERIES; j++)
                    products[i][j] = fmaf(rows[i], queries[j], products[i][j]);
        }
    }

    /* Returns the squares of the row that this thread helps to load. */
    MEMBER_INLINE float multiply(const search_round &round, const uint32_t *rows, uint32_t count)
    {
        __shared__ stage stages[2];
        uint32_t slot = threadIdx.x / 2, offset = threadIdx.x % 2 * GROUP_SLOTS;
        uint32_t end = slot < count ? round.columns : 0;
        uint64_t row = slot < count ? row_address(round, rows[slot]) : 0;
        float squares = 0;
#pragma unroll 1
        for (uint32_t first = 0;; first += depth) {
            row_groups<depth / LOAD_STEP> groups;
            groups.load(round, row, first + offset, LOAD_STEP, end);
            float4 queries = {};
            if (threadIdx.x < QUERY_VECTORS && first < round.columns)
                queries =
                    __ldg((const float4 *)round.screen_queries + first * (width / 4) + threadIdx.x);
            if (first > 0)
                stage_multiply(stages[(first / depth + 1) % 2]);
            if (first >= round.columns)
                return squares + __shfl_xor_sync(ALL_LANES, squares, 1);
            stage &next = stages[first / depth % 2];
            groups.each(round, [&](int i, float4 values) {
                float(*columns)[PADDED_ROWS] = next.rows + offset + i * LOAD_STEP;
                columns[0][slot] = values.x;
                columns[1][slot] = values.y;
                columns[2][slot] = values.z;
                columns[3][slot] = values.w;
                squares = products_add(values, values, squares);
            });
            if (threadIdx.x < QUERY_VECTORS)
                ((float4 *)next.queries)[threadIdx.x] = queries;
            __syncthreads();
        }
    }

    /* Has bit j * ROWS + i for each of `products` that is not ruled out. */
    MEMBER_INLINE uint64_t kept(const search_round &round, const float *all_squares,
                                const float *all_norms) const
    {
        float squares[ROWS], norms[ROWS];
        owned_load(squares, all_squares, threadIdx.x / SIDE);
        owned_load(norms, all_norms, threadIdx.x / SIDE);
        uint64_t bits = 0;
#pragma unroll
        for (int j = 0; j < QUERIES; j++) {
            screen screen = round.state->queries[owned<QUERIES>(threadIdx.x % SIDE, j)].screen;
#pragma unroll
            for (int i = 0; i < ROWS; i++)
                if (!screen_rules_out(screen, products[i][j], squares[i], norms[i]))
                    bits |= UINT64_C(1) << (j * ROWS + i);
        }
        return bits;
    }

    MEMBER_INLINE void run(const search_round &round)
    {
        __shared__ uint32_t rows[SCREEN_TILE_ROWS];
        __shared__ __align__(VECTOR_BYTES) float squares[SCREEN_TILE_ROWS], norms[SCREEN_TILE_ROWS];
        uint32_t count = rows_gather(round, SCREEN_TILE_ROWS, rows);
        if (count == 0)
            return;
        float total = multiply(round, rows, count);
        if (threadIdx.x % 2 == 0) {
            squares[threadIdx.x / 2] = total;
            norms[threadIdx.x / 2] = screen_row_norm(total);
        }
        __syncthreads();
        for (uint64_t bits = kept(round, squares, norms); bits; bits &= bits - 1) {
            uint32_t bit = __ffsll((long long)bits) - 1;
            uint32_t slot = owned<ROWS>(threadIdx.x / SIDE, bit % ROWS);
            uint32_t query = owned<QUERIES>(threadIdx.x % SIDE, bit / ROWS);
            if (slot < count && query_wants(round, query, rows[slot]) &&
                !candidate_add(round, query, rows[slot]))
                return;
        }
    }
};

#endif
