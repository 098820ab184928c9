/*
 * Takes and compresses. A slice is several whole rows, or part of a wide one. A compress keeps its
 * count on the GPU between slices, so that they follow each other without the host.
 */
#include "base/arithmetic.h"
#include "cuda/gather/launch.h"
#include "cuda/program/piece.h"
#include "cuda/slice.h"

/* This keeps a slice's threads within 32 bits. */
#define MAX_GATHERED_ELEMENTS (UINT64_C(1) << 30)

static_assert(sizeof(struct mask_tally) <= MAX_CELL_BYTES, "the scratch memory holds a tally");

static uint64_t job_width(const struct job *job)
{
    return greater(job->gather.row.count, 1);
}

/* The strategy counts elements of the destination, as if all were selected. */
static void gather_choose(struct strategy *strategy, const struct tuning *tuning,
                          const struct job *job)
{
    struct traffic traffic = {0};
    struct operand array = job->gather.array;
    /* A narrow row costs a whole sector if its neighbours are not read with it. */
    if (array.dtype && job->kind == JOB_TAKE)
        array.strides[0] = BACKEND_ALIGNMENT;
    array.strides[0] = (int64_t)greater(stride_distance(array.strides[0]) / job_width(job),
                                        stride_distance(array.row_strides[0]));
    traffic_add(&traffic, &array, false);
    traffic_add(&traffic, &job->destination, false);
    if (job_width(job) < SECTOR_BYTES)
        traffic_add(&traffic, &job->source, false);
    strategy->slice_places = places_that_fit(tuning, traffic, 8, 1, MAX_GATHERED_ELEMENTS);
    strategy->row_places = lesser(lesser(job->walk.count, strategy->slice_places) *
                                      lesser(job_width(job), strategy->slice_places),
                                  strategy->slice_places);
}

/* How many columns of how many places the slices and blocks take. */
struct division {
    uint32_t word_size, word_elements;
    uint64_t slice_places, slice_columns; /* columns are elements here, and words below */
    uint32_t block_places, block_columns;
};

/* The widest word in which every row can be moved. */
static uint32_t word_size(const struct job *job)
{
    const struct operand *array = &job->gather.array;
    uint32_t size = dtype_size(job->destination.dtype);
    if (!array->dtype || array->row_strides[0] != size || job->gather.row.count == 0)
        return size;
    uint64_t bits = VECTOR_BYTES | job->gather.row.extents[0] * size | array->address |
                    job->destination.address;
    for (uint32_t i = 0; i < MAX_RANK; i++)
        bits |= (uint64_t)array->strides[i] | (i > 0 ? (uint64_t)array->row_strides[i] : 0);
    return bits & (0 - bits);
}

static struct division division_make(const struct strategy *strategy, const struct job *job)
{
    struct division division = {.word_size = word_size(job)};
    division.word_elements = division.word_size / dtype_size(job->destination.dtype);
    division.slice_columns = lesser(job_width(job), strategy->turn_places);
    division.block_columns =
        lesser(division.slice_columns / division.word_elements, GATHER_BLOCK_WORDS);
    division.block_places = GATHER_BLOCK_WORDS / division.block_columns;
    division.slice_places =
        lesser(strategy->slice_places, strategy->turn_places / division.slice_columns);
    if (job->kind == JOB_COMPRESS)
        division.slice_places =
            lesser(division.slice_places, (uint64_t)MAX_TALLIED_RUNS * division.block_places);
    return division;
}

static uint64_t gather_scratch_bytes(const struct strategy *strategy, const struct job *job)
{
    bool has_one_slice = job->walk.count <= division_make(strategy, job).slice_places;
    return job->kind == JOB_COMPRESS && !has_one_slice ? sizeof(uint64_t) : 0;
}

/* A computed source becomes an array in the piece, whose rows are single elements. */
static void launch_compute_operands(struct gpu_job *gpu_job, struct gpu_slice *slice,
                                    struct launch *launch)
{
    launch->rows = 1;
    piece_issue(gpu_job, slice, launch);
    if (launch->job.second.dtype) {
        launch->job.gather.array = launch->job.second;
        launch->job.gather.leading = launch->job.walk;
    }
}

static void launch_restate_in_words(struct launch *launch, const struct division *division)
{
    struct job *job = &launch->job;
    job->rows = job->gather.row;
    job->rows.count /= division->word_elements;
    job->rows.extents[0] /= division->word_elements;
    job->gather.array.row_strides[0] *= division->word_elements;
    divisors_make(launch->row_divisors, &job->rows);
    launch->source_size = division->word_size;
    launch->tiles = division->block_places;
    launch->team = division->block_columns;
}

static void compress_count(struct gpu_slice *slice, struct launch *launch, bool is_last)
{
    launch->cells = scratch_address(slice, cells);
    slice_fill(slice, launch->cells, 0, offsetof(struct mask_tally, counts));
    slice_launch_blocks(slice, KERNEL_GATHER_COUNT, launch,
                        greater(divide_up(launch->places, launch->tiles), 1), BLOCK_THREADS, 0);
    /* From here on, the places are those of the array. */
    launch->job.walk = launch->job.gather.leading;
    divisors_make(launch->walk_divisors, &launch->job.walk);
    if (!is_last)
        launch->job.gather.count_address = 0;
}

/* The job's `place` is the next place, and its `row` the next column there. */
static void gather_issue(struct gpu_job *gpu_job, struct gpu_slice *slice,
                         struct slice_scope *scope)
{
    const struct job *job = gpu_job->job;
    struct division division = division_make(&gpu_job->strategy, job);
    uint64_t columns = lesser(job->gather.row.count - gpu_job->row, division.slice_columns);
    struct launch launch;
    launch_init(&launch, job);
    launch.first_place = gpu_job->place;
    launch.places = lesser(job->walk.count - gpu_job->place, division.slice_places);
    if (gpu_job->given->program)
        launch_compute_operands(gpu_job, slice, &launch);
    launch_restate_in_words(&launch, &division);
    launch.first_row = gpu_job->row / division.word_elements;
    launch.rows = columns / division.word_elements;
    launch.chunks = greater(divide_up(launch.rows, launch.team), 1);

    gpu_job->row += columns;
    launch.finish = gpu_job->row == job->gather.row.count || launch.places == 0;
    if (launch.finish) {
        gpu_job->row = 0;
        gpu_job->place += launch.places;
    }
    if (gpu_job->place == job->walk.count)
        gpu_job->pace = PACE_ISSUED;
    scope->first_place = launch.first_place;
    scope->places = launch.places * columns;

    bool may_overflow = gpu_job->pace == PACE_ISSUED && job->gather.capacity < job->walk.count;
    if (job->kind == JOB_TAKE || may_overflow)
        report_request(slice, scope, &launch);
    if (job->kind == JOB_COMPRESS)
        compress_count(slice, &launch, gpu_job->pace == PACE_ISSUED);
    uint64_t runs = greater(divide_up(launch.places, launch.tiles), 1);
    slice_launch_blocks(slice, KERNEL_GATHER_ROWS, &launch, runs * launch.chunks, BLOCK_THREADS, 0);
}

static void gather_retire(struct gpu_job *gpu_job, const struct mailbox *mailbox,
                          const struct slice_scope *scope)
{
    const struct job *job = gpu_job->job;
    const uint64_t *words = mailbox->report.gather;
    if (!scope->reports)
        return;
    if (job->kind == JOB_COMPRESS && words[0] > job->gather.capacity) {
        gpu_job_stop(gpu_job, OUTCOME_NO_ROOM, gather_count_of(&job->gather, words[0]));
    } else if (job->kind == JOB_TAKE && words[0] != 0) {
        gpu_job_stop(gpu_job, OUTCOME_BAD_INDEX, scope->first_place + (~words[0] >> 32));
        gpu_job->outcome->value = words[1] << 32 | (uint32_t)words[0];
    }
}

const struct gpu_job_kind gpu_gather_kind = {.choose = gather_choose,
                                             .scratch_bytes = gather_scratch_bytes,
                                             .issue = gather_issue,
                                             .retire = gather_retire};
