#include "cuda/row_group.h"

#include "base/arithmetic.h"
#include "cuda/program/piece.h"
#include "cuda/slice.h"

#define LENGTH_CLASSES 64

/* Offsets that go back and forth can make a scan this many times longer than a slice. */
#define SCAN_STRETCH 4

static uint64_t rows_that_fit(const struct strategy *strategy, uint64_t length)
{
    uint64_t rows = strategy->slice_places / greater(length, strategy->row_places);
    return greater(lesser(rows, strategy->max_rows), 1);
}

/* Columns are read a warp wide, so that many stay together even if they must be cut. */
static struct row_group group_of_rows(struct gpu_job *gpu_job)
{
    const struct job *job = gpu_job->job;
    const struct strategy *strategy = &gpu_job->strategy;
    uint64_t left = job->rows.count - gpu_job->row;
    uint64_t together = strategy->columns ? lesser(left, MAX_CARRIED_ROWS) : 1;
    uint64_t rows = rows_that_fit(strategy, job->walk.count);
    return (struct row_group){
        .first_row = gpu_job->row,
        .rows = lesser(greater(rows - rows % together, together), left),
        .length = job->walk.count,
        .places_per_slice = greater(strategy->slice_places / power_ceiling(together), TILE_LENGTH)};
}

/* A scan that does not stop by itself must allow for the longest segments. */
static uint64_t segments_that_fit(const struct strategy *strategy, const struct job *job)
{
    if (strategy->bounds_scans)
        return rows_that_fit(strategy, lesser(job->walk.count / job->rows.count, TILE_LENGTH));
    uint64_t rows = rows_that_fit(strategy, lesser(job->walk.count, TILE_LENGTH));
    if (job->walk.count <= strategy->slice_places)
        rows = lesser(SCAN_STRETCH * rows, rows_that_fit(strategy, 0));
    return rows;
}

static struct row_group group_to_scan(struct gpu_job *gpu_job)
{
    const struct job *job = gpu_job->job;
    uint64_t rows = segments_that_fit(&gpu_job->strategy, job);
    /* Without repeating the scan, a job must be sure that its list cannot overflow. */
    rows = lesser(rows, gpu_job->strategy.repeats_scans ? gpu_job->scan_limit : MAX_SPANS);
    return (struct row_group){.first_row = gpu_job->row,
                              .rows = lesser(rows, job->rows.count - gpu_job->row),
                              .length = TILE_LENGTH,
                              .places_per_slice = TILE_LENGTH,
                              .scans_segments = true};
}

/* The lengths of a size class are within a factor of two, and all fit a slice or none does. */
static struct row_group group_of_spans(struct gpu_job *gpu_job)
{
    const struct span *spans = (const struct span *)gpu_job->spans.memory + gpu_job->span_next;
    unsigned size_class = log2_ceiling(spans[0].length);
    uint64_t most = lesser(rows_that_fit(&gpu_job->strategy, UINT64_C(1) << size_class),
                           gpu_job->span_count - gpu_job->span_next);
    struct row_group group = {.spans = spans, .places_per_slice = gpu_job->strategy.slice_places};
    for (; group.rows < most && log2_ceiling(spans[group.rows].length) == size_class; group.rows++)
        group.length = greater(group.length, spans[group.rows].length);
    return group;
}

static void group_start(struct gpu_job *gpu_job)
{
    gpu_job->place = 0;
    if (gpu_job->span_next < gpu_job->span_count) {
        gpu_job->group = group_of_spans(gpu_job);
        gpu_job->span_next += gpu_job->group.rows;
    } else {
        gpu_job->group =
            gpu_job->job->offsets.dtype ? group_to_scan(gpu_job) : group_of_rows(gpu_job);
        gpu_job->row += gpu_job->group.rows;
    }
}

static bool rows_are_left(const struct gpu_job *gpu_job)
{
    return gpu_job->row < gpu_job->job->rows.count || gpu_job->span_next < gpu_job->span_count;
}

void row_group_begin_slice(struct gpu_job *gpu_job, struct gpu_slice *slice,
                           struct slice_scope *scope, struct launch *launch)
{
    const struct row_group *group = &gpu_job->group;
    if (group->rows == 0)
        group_start(gpu_job);
    launch_init(launch, gpu_job->job);
    launch->first_row = group->first_row;
    launch->rows = group->rows;
    launch->first_place = gpu_job->place;
    if (group->scans_segments) {
        launch->deferred = mailbox_address(slice, spans);
        launch->reach = gpu_job->strategy.slice_places;
        report_request(slice, scope, launch);
    }

    scope->rows = group->rows;
    scope->scans_segments = group->scans_segments;
    scope->first = gpu_job->place == 0;
    scope->places = lesser(group->length - gpu_job->place, group->places_per_slice);
    launch->places = scope->places;
    gpu_job->place += scope->places;
    scope->last = gpu_job->place == group->length;

    if (gpu_job->given->program) {
        piece_issue(gpu_job, slice, launch);
    } else if (group->spans) {
        size_t size = group->rows * sizeof(struct span);
        memcpy(slice->mailbox->spans, group->spans, size);
        launch->spans = scratch_address(slice, spans);
        slice_upload(slice, launch->spans, slice->mailbox->spans, size);
    }
}

void row_group_end_slice(struct gpu_job *gpu_job, const struct slice_scope *scope)
{
    if (!scope->last || gpu_job->pace == PACE_ISSUED)
        return;
    gpu_job->group.rows = 0;
    if (scope->scans_segments)
        gpu_job->pace = PACE_WAITING;
    else if (!rows_are_left(gpu_job))
        gpu_job->pace = PACE_ISSUED;
}

/* Returns how many there are. Those from row `end` on are left out: the next scan finds them. */
static uint32_t spans_sort_by_class(struct span *sorted, const struct span *spans, uint32_t count,
                                    uint64_t end)
{
    uint32_t next[LENGTH_CLASSES + 1] = {0};
    for (uint32_t i = 0; i < count; i++)
        next[log2_ceiling(spans[i].length) + 1] += spans[i].row < end;
    for (uint32_t size_class = 0; size_class < LENGTH_CLASSES; size_class++)
        next[size_class + 1] += next[size_class];
    for (uint32_t i = 0; i < count; i++)
        if (spans[i].row < end)
            sorted[next[log2_ceiling(spans[i].length)]++] = spans[i];
    return next[LENGTH_CLASSES];
}

static void scan_retire(struct gpu_job *gpu_job, const struct mailbox *mailbox, uint32_t rows)
{
    uint64_t found = mailbox->report.deferred;
    if (found > MAX_SPANS) {
        gpu_job->row -= rows;
        gpu_job->scan_limit = MAX_SPANS;
        return;
    }
    if (mailbox->report.unscanned) {
        uint64_t scanned = ~mailbox->report.unscanned - (gpu_job->row - rows);
        gpu_job->row = ~mailbox->report.unscanned;
        gpu_job->scan_limit = greater(2 * scanned, MAX_SPANS);
    } else if (found <= MAX_SPANS / 4) {
        gpu_job->scan_limit = greater(gpu_job->scan_limit, 2 * rows);
    }
    if (!gpu_job_reserve(gpu_job, &gpu_job->spans, found * sizeof(struct span)))
        return;
    gpu_job->span_count =
        spans_sort_by_class(gpu_job->spans.memory, mailbox->spans, found, gpu_job->row);
    gpu_job->span_next = 0;
}

void row_group_retire(struct gpu_job *gpu_job, const struct mailbox *mailbox,
                      const struct slice_scope *scope)
{
    if (!scope->scans_segments)
        return;
    scan_retire(gpu_job, mailbox, scope->rows);
    if (!rows_are_left(gpu_job))
        gpu_job->pace = PACE_ISSUED;
}

uint32_t row_group_team(const struct gpu_job *gpu_job, uint32_t most)
{
    uint64_t length = gpu_job->group.length;
    if (gpu_job->group.scans_segments) {
        /* A few huge segments inflate the mean, so many segments never get whole warps. */
        length = lesser(gpu_job->job->walk.count / gpu_job->job->rows.count, TILE_LENGTH);
        most = lesser(most, gpu_job->group.rows > MAX_SPANS ? WARP_THREADS / 4 : WARP_THREADS);
    }
    return lesser(power_ceiling(divide_up(length, BATCH_LENGTH)), most);
}
