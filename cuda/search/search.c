/*
 * Searches. Each slice is one round (cuda/search/launch.h), and the host issues them without
 * waiting.
 *
 * If rows come in no particular order, a round that is g times as long as all before it has about
 * g * k candidates for a query. So rounds grow as fast as leaves room for those. Other data can
 * stall a round, and its rows are then taken again in shorter ones.
 */
#include "base/arithmetic.h"
#include "cuda/gpu_job.h"
#include "cuda/slice.h"

/* Nothing is ruled out in the first round, so it is short. */
#define FIRST_ROUND_ROWS 2048
#define FIRST_ROUND_CANDIDATES 32768

#define MAX_ROUND_CANDIDATES (1u << 17)

/* Rounds are planned for twice as many candidates as a k larger by this would have on average. */
#define SPARE_HITS 8

/* A round that stalled is cut into this many. */
#define STALL_DIVISOR 8

/* A shorter row takes as long to screen, or to rescore, as one of this many columns. */
#define LEAST_SCREENED_COLUMNS 32
#define LEAST_RESCORED_COLUMNS 256

/* What an element costs: the screen multiplies it by this many queries while one byte streams. */
#define QUERIES_PER_BYTE 16
#define RESCORING_TIME_AS_BYTES 12
#define RESCORING_FLOAT64_OPERATIONS 6

/* A block of the screen for one query reads about this many elements. */
#define BLOCK_PLACES 32768

/* The tuning asks for this many warps for each block of the widest screen that fits the GPU. */
#define WARPS_PER_RESIDENT_TILE 64

static_assert(sizeof(struct hit[PASS_MAX_QUERIES][MAX_ROUND_HITS]) <= MAX_CELL_BYTES, "hits fit");
static_assert(sizeof(struct candidate[MAX_ROUND_CANDIDATES]) <= PIECE_BYTES, "candidates fit");

/* Offsets in the job's scratch memory, which starts with a struct search_state. */
struct scratch_layout {
    uint64_t best[2], screen_queries, exact_queries, end;
};

/* The host's record of a pass, which is kept in the job's `carries`. */
struct progress {
    struct search_round round; /* what all its rounds have in common */
    uint64_t open_rows;        /* the most that a query without a filter wants */
    uint64_t total_k, greatest_k;

    uint64_t issued_row, retired_row; /* the ends of the rounds that have got so far */
    uint32_t issued_rounds, retired_rounds;
    uint32_t void_rounds; /* in flight behind one that stalled */
    bool must_clear_stall;
    uint64_t careful_end, careful_rows; /* Rounds before that row are no longer than this. */
};

static uint32_t screen_width(const struct search_pass *pass)
{
    return pass->query_count == 1 ? 1 : greater(power_ceiling(pass->query_count), 16);
}

static enum kernel screen_kernel(uint32_t width)
{
    return width == 1 ? KERNEL_SEARCH_SCREEN_1 : KERNEL_SEARCH_SCREEN_16 + log2_ceiling(width / 16);
}

static uint64_t pass_total_k(const struct search_pass *pass)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < pass->query_count; i++)
        total += pass->queries[i].k;
    return total;
}

static struct scratch_layout scratch_lay_out(const struct job *job)
{
    uint64_t columns = job->walk.count, list_bytes = pass_total_k(job->search) * sizeof(struct hit);
    uint64_t padded = divide_up(columns, SCREEN_COLUMN_STEP) * SCREEN_COLUMN_STEP;
    struct scratch_layout layout;
    layout.best[0] = divide_up(sizeof(struct search_state), BACKEND_ALIGNMENT) * BACKEND_ALIGNMENT;
    layout.best[1] = layout.best[0] + list_bytes;
    layout.screen_queries = layout.best[1] + list_bytes;
    layout.exact_queries =
        layout.screen_queries + padded * screen_width(job->search) * sizeof(float);
    layout.end = layout.exact_queries + columns * job->search->query_count * sizeof(double);
    return layout;
}

static uint64_t search_scratch_bytes(const struct strategy *strategy, const struct job *job)
{
    (void)strategy;
    return scratch_lay_out(job).end;
}

/* For a row that no query wants, the screen reads the filters of them all. */
static uint64_t filtered_rows_that_fit(const struct tuning *tuning, const struct search_pass *pass)
{
    struct traffic traffic = {0};
    for (uint32_t i = 0; i < pass->query_count; i++) {
        const struct search_query *query = &pass->queries[i];
        struct operand filter = {.host = query->filter_is_in_host_memory,
                                 .strides = {query->filter.stride},
                                 .dtype = query->filter.address ? DTYPE_BOOL : DTYPE_NONE};
        traffic_add(&traffic, &filter, false);
    }
    return places_that_fit(tuning, traffic, 1, 1, MAX_TYPED_PLACES);
}

static void search_choose(struct strategy *strategy, const struct tuning *tuning,
                          const struct job *job)
{
    uint32_t width = screen_width(job->search);
    uint64_t time_as_bytes = width == 1 ? 2 : greater(width / QUERIES_PER_BYTE, 4);
    strategy->typed = screen_kernel(width);
    strategy->slice_places =
        places_that_fit(tuning, traffic_of_inputs(job, false), time_as_bytes, 1, MAX_TYPED_PLACES);
    strategy->row_places =
        greater(greater(job->walk.count, LEAST_SCREENED_COLUMNS),
                strategy->slice_places / filtered_rows_that_fit(tuning, job->search));
}

/* As many as can be rescored in the time of a slice, and always enough for a few rows. */
static uint32_t candidates_that_fit(const struct tuning *tuning, const struct job *job)
{
    uint64_t time_as_bytes = greater(RESCORING_TIME_AS_BYTES,
                                     float64_time_as_bytes(tuning, RESCORING_FLOAT64_OPERATIONS));
    uint64_t places =
        places_that_fit(tuning, traffic_of_inputs(job, false), time_as_bytes, 1, MAX_TYPED_PLACES);
    return lesser(greater(places / greater(job->walk.count, LEAST_RESCORED_COLUMNS),
                          (uint64_t)job->search->query_count * 16),
                  MAX_ROUND_CANDIDATES);
}

static struct search_round round_common(const struct gpu_job *gpu_job)
{
    const struct job *job = gpu_job->job;
    struct scratch_layout layout = scratch_lay_out(job);
    uint64_t columns = greater(job->walk.count, 1);
    uint64_t team = power_ceiling(divide_up(columns, (uint64_t)SCREEN_GROUPS * GROUP_SLOTS));
    return (struct search_round){
        .state = (struct search_state *)job->scratch,
        .exact_queries = (double *)(job->scratch + layout.exact_queries),
        .screen_queries = (float *)(job->scratch + layout.screen_queries),
        .best = (struct hit *)(job->scratch + layout.best[0]),
        .next_best = (struct hit *)(job->scratch + layout.best[1]),
        .row_stride = job->source.row_strides[0],
        .column_stride = job->source.strides[0],
        .columns = job->walk.count,
        .dtype = job->source.dtype,
        .query_count = job->search->query_count,
        .width = screen_width(job->search),
        .max_candidates = candidates_that_fit(&gpu_job->tuning, job),
        .team = lesser(team, WARP_THREADS),
        .packs = job_can_pack(job) && columns % GROUP_SLOTS == 0,
    };
}

static void progress_start(struct progress *progress, const struct gpu_job *gpu_job)
{
    const struct search_pass *pass = gpu_job->job->search;
    *progress = (struct progress){.round = round_common(gpu_job), .total_k = pass_total_k(pass)};
    for (uint32_t i = 0; i < pass->query_count; i++) {
        const struct search_query *query = &pass->queries[i];
        progress->greatest_k = greater(progress->greatest_k, query->k);
        if (!query->filter.address)
            progress->open_rows = greater(progress->open_rows, query->row_count);
    }
}

/* Each query starts with a screen that keeps nothing, and gets its own if it can have hits. */
static void queries_post(struct search_mail *mail, const struct search_pass *pass)
{
    for (uint32_t i = 0, first_best = 0; i < screen_width(pass); i++) {
        mail->queries[i] = (struct query_state){.screen.bar = INFINITY, .first_best = first_best};
        if (i < pass->query_count)
            mail->queries[i].query = pass->queries[i];
        first_best += mail->queries[i].query.k;
    }
}

/* A round of so many rows has room even if everything is a hit. */
static uint64_t safe_rows(const struct search_round *round)
{
    return lesser(round->max_candidates / greater(round->query_count, 1), MAX_ROUND_HITS);
}

/* The most rows whose candidates should fit. */
static uint64_t likely_rows(const struct progress *progress)
{
    const struct search_round *round = &progress->round;
    uint64_t seen = progress->issued_row;
    if (seen == 0)
        return lesser(
            safe_rows(round),
            lesser(FIRST_ROUND_ROWS, FIRST_ROUND_CANDIDATES / greater(round->query_count, 1)));
    uint64_t rows = lesser(seen * round->max_candidates / (2 * (progress->total_k + SPARE_HITS)),
                           seen * MAX_ROUND_HITS / (2 * (progress->greatest_k + SPARE_HITS)));
    if (seen < progress->careful_end)
        rows = lesser(rows, progress->careful_rows);
    return greater(rows, safe_rows(round));
}

/* The most rows that can be screened in a slice. Tiles are long, so they come in whole waves. */
static uint64_t screened_rows(const struct gpu_job *gpu_job, uint32_t width)
{
    const struct strategy *strategy = &gpu_job->strategy;
    uint64_t rows =
        lesser(greater(strategy->slice_places / strategy->row_places, 1), MAX_SLICE_ROWS);
    uint64_t wave = greater(gpu_job->tuning.warps / WARPS_PER_RESIDENT_TILE * SCREEN_TILE_ROWS, 1);
    return width > 1 && rows > wave ? rows / wave * wave : rows;
}

/* Blocks are long enough to hide their start, unless they would be too few to fill the GPU. */
static uint32_t block_rows(const struct gpu_job *gpu_job, const struct search_round *round)
{
    if (round->width > 1)
        return SCREEN_TILE_ROWS;
    uint64_t rows = round->open_rows ? BLOCK_PLACES / gpu_job->strategy.row_places : BLOCK_THREADS;
    rows = lesser(rows,
                  (uint64_t)round->rows * (BLOCK_THREADS / WARP_THREADS) / gpu_job->tuning.warps);
    return power_floor(lesser(greater(rows, BLOCK_THREADS / round->team), BLOCK_THREADS));
}

static struct search_round round_make(const struct gpu_job *gpu_job, const struct gpu_slice *slice,
                                      uint64_t rows)
{
    const struct progress *progress = gpu_job->carries.memory;
    struct search_round round = progress->round;
    round.mail = (struct search_mail *)mailbox_address(slice, search);
    round.candidates = (struct candidate *)scratch_address(slice, piece);
    round.hits = (struct hit *)scratch_address(slice, cells);
    round.number = progress->issued_rounds + 1;
    if (progress->issued_rounds % 2) {
        round.best = progress->round.next_best;
        round.next_best = progress->round.best;
    }
    round.first_row = progress->issued_row;
    round.rows = rows;
    round.matrix = gpu_job->job->source.address + round.first_row * (uint64_t)round.row_stride;
    round.open_rows = lesser(greater(progress->open_rows, round.first_row) - round.first_row, rows);
    round.block_rows = block_rows(gpu_job, &round);
    round.is_last = round.first_row + rows == gpu_job->job->rows.count;
    return round;
}

static void round_launch(struct gpu_slice *slice, enum kernel kernel,
                         const struct search_round *round, uint64_t blocks)
{
    slice_launch_blocks(slice, kernel, round, greater(blocks, 1), BLOCK_THREADS, 0);
}

/* Only the GPU knows how many candidates there are, so its warps loop over them. */
static void round_issue(const struct gpu_job *gpu_job, struct gpu_slice *slice,
                        const struct search_round *round)
{
    const struct progress *progress = gpu_job->carries.memory;
    uint64_t block_warps = BLOCK_THREADS / WARP_THREADS, count = round->query_count;
    uint64_t warps = divide_up(gpu_job->tuning.warps, 4);
    uint64_t entries = lesser(progress->greatest_k + round->rows, divide_up(warps, count));
    round_launch(slice, gpu_job->strategy.typed, round, divide_up(round->rows, round->block_rows));
    round_launch(slice, KERNEL_SEARCH_RESCORE, round,
                 divide_up(lesser(round->rows * count, warps), block_warps));
    round_launch(slice, KERNEL_SEARCH_MERGE, round, divide_up(entries, block_warps) * count);
}

static void search_issue(struct gpu_job *gpu_job, struct gpu_slice *slice,
                         struct slice_scope *scope)
{
    scope->first = gpu_job->stage++ == 0;
    if (!gpu_job_reserve(gpu_job, &gpu_job->carries, sizeof(struct progress)))
        return;
    struct progress *progress = gpu_job->carries.memory;
    if (scope->first)
        progress_start(progress, gpu_job);
    uint64_t likely = likely_rows(progress);
    uint64_t most = lesser(likely, screened_rows(gpu_job, progress->round.width));
    struct search_round round =
        round_make(gpu_job, slice, lesser(most, gpu_job->job->rows.count - progress->issued_row));
    if (scope->first) {
        queries_post(&slice->mailbox->search, gpu_job->job->search);
        round_launch(slice, KERNEL_SEARCH_PREPARE, &round, round.width);
    }
    if (progress->must_clear_stall)
        slice_fill(slice, (uint64_t)round.state + offsetof(struct search_state, stalled_round), 0,
                   sizeof(uint32_t));
    progress->must_clear_stall = false;
    round_issue(gpu_job, slice, &round);

    /* A round costs the greater of its shares of a slice's screening and a slice's rescoring. */
    const struct strategy *strategy = &gpu_job->strategy;
    scope->rows = round.rows;
    scope->places = greater(strategy->row_places, strategy->slice_places / likely / 2);
    progress->issued_row += round.rows;
    progress->issued_rounds++;
    if (round.is_last)
        gpu_job->pace = PACE_WAITING;
}

/* Goes back to the start of the round that stalled. */
static void progress_rewind(struct progress *progress, uint64_t stalled_rows)
{
    progress->void_rounds = progress->issued_rounds - progress->retired_rounds - 1;
    progress->issued_rounds = progress->retired_rounds;
    progress->issued_row = progress->retired_row;
    progress->must_clear_stall = true;
    progress->careful_end = greater(progress->careful_end, progress->retired_row + stalled_rows);
    progress->careful_rows = stalled_rows / STALL_DIVISOR;
}

static void search_retire(struct gpu_job *gpu_job, const struct mailbox *mailbox,
                          const struct slice_scope *scope)
{
    struct progress *progress = gpu_job->carries.memory;
    struct search_pass *pass = gpu_job->job->search;
    if (scope->first)
        memcpy(pass->is_not_finite, mailbox->search.is_not_finite, pass->query_count);
    if (progress->void_rounds > 0) {
        progress->void_rounds--;
    } else if (mailbox->search.has_stalled) {
        progress_rewind(progress, scope->rows);
    } else {
        progress->retired_row += scope->rows;
        progress->retired_rounds++;
        if (progress->retired_row == gpu_job->job->rows.count)
            gpu_job->pace = PACE_ISSUED;
    }
}

const struct gpu_job_kind gpu_search_kind = {.choose = search_choose,
                                             .scratch_bytes = search_scratch_bytes,
                                             .issue = search_issue,
                                             .retire = search_retire};
