/*
 * A pass of searches. The first slice copies the queries into scratch. Every slice then screens its
 * rows, scores those that survive, and offers them to heaps that all slices share, so that a good
 * row in one tightens the screen for the rest. The slice that ends the last row writes the hits.
 */
#include "compute/search/score.h"
#include "cpu/hit_heap.h"
#include "cpu/kernels.h"

/* The rows whose filters are looked at together. */
#define SPAN_ROWS 1020

/* Scoring a row for one query takes about as long as screening it for this many. */
#define SCORING_COST 16

struct running_query {
    const double *values;
    double norm;
    uint64_t row_count; /* 0 for a query that is not finite */
    struct hit_heap heap;
};

/* This starts the scratch. The hits, and the queries as float64 and as float32, follow it. */
struct pass_state {
    _Alignas(LINE_BYTES) pthread_mutex_t lock; /* for `rows_left`, the heaps and the screens */
    uint64_t rows_left;
    struct screening screening;
    struct running_query queries[PASS_MAX_QUERIES];
};

/* One slice's view of the pass. Its screens may be looser than the shared ones. */
struct searcher {
    struct pass_state *state;
    const struct search_loops *loops;
    struct workspace *workspace;
    struct screening screening;
    uint64_t scored; /* pairs of a row and a query */
};

static uint64_t lines_round_up(uint64_t bytes)
{
    return divide_up(bytes, LINE_BYTES) * LINE_BYTES;
}

static uint64_t pass_hit_bytes(const struct search_pass *pass)
{
    uint64_t hits = 0;
    for (uint32_t i = 0; i < pass->query_count; i++)
        hits += pass->queries[i].k;
    return lines_round_up(hits * sizeof(struct hit));
}

static uint64_t pass_value_bytes(const struct job *job)
{
    return sizeof(double) * job->search->query_count * screen_width((uint32_t)job->walk.count);
}

static uint64_t pass_panel_bytes(const struct job *job)
{
    uint64_t count = job->search->query_count;
    count = count > 1 ? divide_up(count, PANEL_QUERIES) * PANEL_QUERIES : 1;
    return sizeof(float) * count * screen_width((uint32_t)job->walk.count);
}

static uint64_t search_scratch_bytes(const struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    return sizeof(struct pass_state) + pass_hit_bytes(job->search) + pass_value_bytes(job) +
           pass_panel_bytes(job);
}

/* In the time of reading a byte, a core multiplies an element by about four queries. */
static void search_prepare(struct cpu_strategy *strategy)
{
    strategy->checks_first = true;
    strategy->row_cost = 32;
    strategy->group_rows = SCREENED_ROWS;
    strategy_cut_slices(
        strategy, greater(strategy_place_bytes(strategy), strategy->job->search->query_count / 4));
}

/* ---- Starting and ending ---- */

static void screens_set(struct screens *screens, uint32_t index, struct screen screen)
{
    screens->norm_weights[index] = screen.norm_weight;
    screens->squares_weights[index] = screen.squares_weight;
    screens->bars[index] = screen.bar;
}

static struct screen query_screen(const struct job *job, const struct running_query *query,
                                  uint32_t metric)
{
    struct hit bar = hit_heap_bar(&query->heap);
    double threshold = bar.row == hit_missing().row ? search_worst_score(metric)
                                                    : search_score_of_rank(metric, bar.rank);
    return screen_make(metric, (uint32_t)job->walk.count, query->norm, threshold);
}

/* Returns false if the query is not finite. */
static bool query_round(const struct cpu_strategy *strategy, uint32_t index, const double *values,
                        float *panels)
{
    const struct job *job = strategy->job;
    uint32_t columns = (uint32_t)job->walk.count;
    size_t pitch =
        job->search->query_count > strategy->kernels->search->few_queries ? PANEL_QUERIES : 1;
    float *first = panels + index / pitch * pitch * screen_width(columns) + index % pitch;
    for (uint32_t column = 0; column < columns; column++)
        if (!isfinite(values[column]))
            return false;
    for (uint32_t column = 0; column < columns; column++)
        first[screen_place(columns, column) * pitch] = (float)values[column];
    return true;
}

static void search_start(struct slice_context *context)
{
    const struct job *job = context->strategy->job;
    const struct search_loops *loops = context->strategy->kernels->search;
    struct search_pass *pass = job->search;
    struct pass_state *state = (struct pass_state *)job->scratch;
    struct hit *hits = (struct hit *)(state + 1);
    double *values = (double *)((char *)hits + pass_hit_bytes(pass));
    float *panels = memset((char *)values + pass_value_bytes(job), 0, pass_panel_bytes(job));
    uint32_t columns = (uint32_t)job->walk.count;
    pthread_mutex_init(&state->lock, NULL);
    state->rows_left = job->rows.count;
    state->screening = (struct screening){job, panels, pass->query_count};
    for (uint32_t i = 0; i < PASS_MAX_QUERIES; i++)
        state->screening.screens.bars[i] = INFINITY;
    for (uint32_t i = 0; i < pass->query_count; i++, values += screen_width(columns)) {
        const struct search_query *given = &pass->queries[i];
        struct running_query *query = &state->queries[i];
        loops->widen(values, given->elements, given->dtype, columns);
        *query = (struct running_query){values, .heap = {hits, 0, given->k}};
        hits += given->k;
        pass->is_not_finite[i] = !query_round(context->strategy, i, values, panels);
        if (pass->is_not_finite[i])
            continue;
        query->norm = loops->fold(SEARCH_SQUARES, values, values, columns);
        query->row_count = given->row_count;
        for (uint32_t k = 0; given->resumes && k < given->k; k++)
            hit_heap_offer(&query->heap, hit_read(given, k));
        screens_set(&state->screening.screens, i, query_screen(job, query, given->metric));
    }
}

static void search_finish(const struct search_pass *pass, struct pass_state *state)
{
    for (uint32_t i = 0; i < pass->query_count; i++) {
        struct hit_heap *heap = &state->queries[i].heap;
        for (uint32_t k = heap->capacity; k-- > 0;)
            hit_write(&pass->queries[i], k, k < heap->count ? hit_heap_take(heap) : hit_missing());
    }
}

/* ---- Rows ---- */

static bool query_wants_row(const struct search_query *given, const struct running_query *query,
                            uint64_t row)
{
    return row < query->row_count &&
           (!given->filter.address || element_read(strided_address(given->filter, row), 1));
}

/* Lists the rows from `first` on that some query wants, and returns how many there are. */
static size_t span_select(const struct searcher *searcher, uint64_t first, size_t count,
                          uint64_t *rows)
{
    const struct search_pass *pass = searcher->screening.job->search;
    uint8_t wanted[SPAN_ROWS] = {0};
    size_t unfiltered = 0, listed = 0;
    for (uint32_t i = 0; i < pass->query_count && unfiltered < count; i++) {
        struct strided filter = pass->queries[i].filter;
        size_t end = lesser(greater(searcher->state->queries[i].row_count, first) - first, count);
        if (!filter.address)
            unfiltered = greater(unfiltered, end);
        for (size_t row = unfiltered; filter.address && row < end; row++)
            wanted[row] |= *(const uint8_t *)strided_address(filter, first + row);
    }
    for (size_t row = 0; row < count; row++) {
        rows[listed] = first + row;
        listed += (row < unfiltered) | (wanted[row] != 0);
    }
    return listed;
}

static void hit_offer(struct searcher *searcher, uint32_t index, uint64_t row, double score)
{
    const struct job *job = searcher->screening.job;
    const struct search_query *given = &job->search->queries[index];
    struct pass_state *state = searcher->state;
    struct running_query *query = &state->queries[index];
    struct hit hit = {search_rank(given->metric, score), row + (uint64_t)given->row_offset};
    pthread_mutex_lock(&state->lock);
    hit_heap_offer(&query->heap, hit);
    struct screen screen = query_screen(job, query, given->metric);
    screens_set(&state->screening.screens, index, screen);
    pthread_mutex_unlock(&state->lock);
    screens_set(&searcher->screening.screens, index, screen);
}

/* Scores a row for each query whose screen it survived, and whose filter has it. */
static void row_score(struct searcher *searcher, uint64_t row, uint64_t address,
                      const struct survivors *survivors)
{
    const struct job *job = searcher->screening.job;
    const struct search_loops *loops = searcher->loops;
    uint32_t columns = (uint32_t)job->walk.count;
    double *values = searcher->workspace->folded[0], norm = -1;
    bool is_widened = false;
    for (uint32_t word = 0; word < PASS_MAX_QUERIES / 64; word++) {
        for (uint64_t bits = survivors->words[word]; bits; bits &= bits - 1) {
            uint32_t index = 64 * word + (uint32_t)__builtin_ctzll(bits);
            const struct search_query *given = &job->search->queries[index];
            const struct running_query *query = &searcher->state->queries[index];
            if (index >= job->search->query_count || !query_wants_row(given, query, row))
                continue;
            if (!is_widened)
                loops->widen(values, (struct strided){address, job->source.strides[0]},
                             job->source.dtype, columns);
            is_widened = true;
            searcher->scored++;
            double score =
                loops->fold(given->metric == METRIC_L2 ? SEARCH_DIFFERENCES : SEARCH_PRODUCTS,
                            values, query->values, columns);
            if (given->metric == METRIC_COSINE && norm < 0)
                norm = loops->fold(SEARCH_SQUARES, values, values, columns);
            if (given->metric == METRIC_COSINE)
                score = search_cosine(score, norm, query->norm);
            if (!isnan(score))
                hit_offer(searcher, index, row, score);
        }
    }
}

/* Takes rows from the front of the range, and stops early if scoring them uses up the slice. */
static void span_search(struct searcher *searcher, const struct cpu_strategy *strategy,
                        struct row_range *range)
{
    const struct job *job = strategy->job;
    uint64_t rows[SPAN_ROWS], addresses[SPAN_ROWS + 2 * SCREENED_ROWS];
    size_t span = lesser(range->end - range->first, SPAN_ROWS);
    size_t count = span_select(searcher, range->first, span, rows);
    struct strided all = {job->source.address, job->source.row_strides[0]};
    /* The last row fills up the last block, and the one after that which is prefetched. */
    for (size_t i = 0; count > 0 && i < count + 2 * SCREENED_ROWS; i++)
        addresses[i] = strided_address(all, rows[lesser(i, count - 1)]);
    range->first += span;
    for (size_t block = 0; block < count; block += SCREENED_ROWS) {
        struct survivors survivors[SCREENED_ROWS];
        if (!searcher->loops->screen(&searcher->screening, addresses + block, survivors,
                                     searcher->workspace))
            continue;
        searcher->scored = 0;
        for (size_t i = block; i < lesser(block + SCREENED_ROWS, count); i++)
            row_score(searcher, rows[i], addresses[i], &survivors[i - block]);
        range->work += searcher->scored * (job->walk.count + strategy->row_cost) /
                       divide_up(job->search->query_count, SCORING_COST);
        if (range->work >= 2 * strategy->slice_work && block + SCREENED_ROWS < count) {
            range->first = rows[block + SCREENED_ROWS];
            return;
        }
    }
}

static void search_run_many(struct slice_context *context, struct row_range *range)
{
    const struct cpu_strategy *strategy = context->strategy;
    struct pass_state *state = (struct pass_state *)strategy->job->scratch;
    uint64_t first = range->first;
    pthread_mutex_lock(&state->lock);
    struct searcher searcher = {state, strategy->kernels->search, context->workspace,
                                state->screening};
    pthread_mutex_unlock(&state->lock);
    while (row_range_has_more(range, strategy))
        span_search(&searcher, strategy, range);
    pthread_mutex_lock(&state->lock);
    bool is_last = (state->rows_left -= range->first - first) == 0;
    pthread_mutex_unlock(&state->lock);
    if (is_last)
        search_finish(strategy->job->search, state);
}

const struct cpu_job_kind cpu_search_kind = {
    .prepare = search_prepare,
    .scratch_bytes = search_scratch_bytes,
    .check = search_start,
    .run_many = search_run_many,
};
