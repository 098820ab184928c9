/*
 * Takes and compresses. Both list where some rows start, and then copy those rows. A piece is
 * several whole rows, or part of a wide one.
 *
 * A piece of a compress reads its part of the mask once, into bits. It then waits for the piece
 * before it to add to the count, which says where its own rows go. Pieces are claimed in order and
 * each runs to its end, so that wait is shorter than a slice.
 */
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "compute/gather.h"
#include "cpu/job_kind.h"
#include "cpu/walk.h"

#define WORD_BITS 64

/* How many places are listed at a time. */
#define LIST_LENGTH 1024

/* Rows are prefetched this far ahead in the list, and only their first bytes. */
#define PREFETCH_LEAD 16
#define PREFETCHED_ROW_BYTES (4 * LINE_BYTES)

/* A strided row up to this wide is copied by a table of its offsets. */
#define MAX_NARROW_ROW 64

/* The most places in a piece of a compress, with computed elements to keep and without. */
#define MAX_COMPUTED_PLACES (UINT64_C(1) << 16)
#define MAX_MASKED_PLACES (UINT64_C(1) << 22)

_Static_assert(MAX_COMPUTED_PLACES * 8 + MAX_COMPUTED_PLACES / 8 <= PRIVATE_TABLE_BYTES &&
                   MAX_MASKED_PLACES / 8 <= PRIVATE_TABLE_BYTES,
               "the workspace holds what a piece selects");
_Static_assert(LIST_LENGTH + PREFETCH_LEAD <= BLOCK_ROOM, "the workspace holds a list");

/* The same columns of the rows that some places stand for. */
struct part {
    uint64_t first, count;
    uint64_t first_column, columns;
};

static struct part part_of(const struct cpu_strategy *strategy, const struct region *region)
{
    uint64_t length = strategy->place_length, width = strategy->job->gather.row.count;
    struct part part = {region->first / length, divide_up(region->length, length), 0, width};
    if (length > strategy->piece_length) {
        part.first_column = region->first % length;
        part.columns = lesser(width - part.first_column, region->length);
    }
    return part;
}

/* Returns adjacent elements of the indices or the mask, which may be the client's own. */
static const void *selector_read(struct slice_context *context, uint64_t first, size_t count)
{
    const struct job *job = context->strategy->job;
    const struct operand *selector = &job->source;
    struct workspace *workspace = context->workspace;
    uint32_t size = dtype_size(selector->dtype);
    if (job->program)
        return evaluator_read(&workspace->evaluator, RESULT_SOURCE, first * size, count);
    if (job->walk.rank == 1 && selector->strides[0] == size)
        return (const void *)(selector->address + first * size);
    walk_gather(&job->walk, workspace->source,
                (struct walk_view){selector->address, selector->strides, size}, first, count);
    return workspace->source;
}

/* ---- Copying the rows of a list ---- */

/* A run is from one to two words long, and is moved as its first word and its last. */
COMPUTE_INLINE void runs_copy(char *to, uint64_t pitch, const uint64_t *list, size_t count,
                              uint64_t offset, uint64_t bytes, uint64_t word)
{
    for (size_t i = 0; i < count; i++, to += pitch) {
        const char *from = (const char *)(list[i] + offset);
        const char *ahead = (const char *)(list[i + PREFETCH_LEAD] + offset);
        for (uint64_t at = 0; at < lesser(word, PREFETCHED_ROW_BYTES); at += LINE_BYTES)
            __builtin_prefetch(ahead + at);
        if (bytes > word || word > sizeof(uint64_t))
            __builtin_prefetch(ahead + lesser(bytes, PREFETCHED_ROW_BYTES) - 1);
        memcpy(to, from, word);
        if (bytes > word)
            memcpy(to + bytes - word, from + bytes - word, word);
    }
}

/* Copies `bytes` from `offset` in each row of the list, to places that are `pitch` apart. */
static void list_copy_runs(char *to, uint64_t pitch, const uint64_t *list, size_t count,
                           uint64_t offset, uint64_t bytes)
{
    if (bytes == 1)
        runs_copy(to, pitch, list, count, offset, 1, 1);
    else if (bytes < 4)
        runs_copy(to, pitch, list, count, offset, bytes, 2);
    else if (bytes < 8)
        runs_copy(to, pitch, list, count, offset, bytes, 4);
    else if (bytes < 16)
        runs_copy(to, pitch, list, count, offset, bytes, 8);
    else if (bytes <= 32)
        runs_copy(to, pitch, list, count, offset, bytes, 16);
    else
        runs_copy(to, pitch, list, count, offset, bytes, bytes);
}

/* Copies the part's columns of each row in the list, to the destination's rows from `row` on. */
static void list_copy(const struct job *job, const struct part *part, uint64_t *list, size_t count,
                      uint64_t row)
{
    const struct shape *shape = &job->gather.row;
    const int64_t *strides = job->gather.array.row_strides;
    uint32_t size = dtype_size(job->destination.dtype);
    uint64_t pitch = shape->count * size;
    char *to = (char *)(job->destination.address + row * pitch + part->first_column * size);
    if (count == 0 || part->columns == 0)
        return;
    for (size_t i = count; i < count + PREFETCH_LEAD; i++)
        list[i] = list[0];
    if (shape->count == 1 || (shape->rank == 1 && strides[0] == size)) {
        list_copy_runs(to, pitch, list, count, part->first_column * size, part->columns * size);
    } else if (part->columns <= MAX_NARROW_ROW) {
        uint64_t offsets[MAX_NARROW_ROW];
        walk_offsets(shape, offsets, strides, part->first_column, part->columns);
        for (uint64_t column = 0; column < part->columns; column++)
            list_copy_runs(to + column * size, pitch, list, count, offsets[column], size);
    } else {
        for (size_t i = 0; i < count; i++)
            walk_gather(shape, to + i * pitch, (struct walk_view){list[i], strides, size},
                        part->first_column, part->columns);
    }
}

/* ---- Take ---- */

COMPUTE_INLINE size_t indices_list_as(uint32_t dtype, uint64_t *list, const void *indices,
                                      size_t count, const struct gather_job *gather)
{
    uint64_t length = gather->leading.count, address = gather->array.address;
    uint64_t stride = (uint64_t)gather->array.strides[0];
    for (size_t i = 0; i < count; i++) {
        uint64_t index = dtype_load(dtype, (uintptr_t)indices + i * dtype_size(dtype));
        uint64_t row = index_resolve(dtype, index, length);
        if (row >= length) {
            list[i] = index;
            return i;
        }
        list[i] = address + row * stride;
    }
    return count;
}

/* Returns how many indices are good. If a bad one follows those, the list has it in its place. */
static size_t indices_list(uint32_t dtype, uint64_t *list, const void *indices, size_t count,
                           const struct gather_job *gather)
{
    switch (dtype) {
    case DTYPE_INT32:
        return indices_list_as(DTYPE_INT32, list, indices, count, gather);
    case DTYPE_UINT32:
        return indices_list_as(DTYPE_UINT32, list, indices, count, gather);
    case DTYPE_INT64:
        return indices_list_as(DTYPE_INT64, list, indices, count, gather);
    default:
        return indices_list_as(dtype, list, indices, count, gather);
    }
}

static void take_run(struct slice_context *context, const struct part *part)
{
    const struct job *job = context->strategy->job;
    uint64_t *list = context->workspace->other;
    for (uint64_t first = part->first, end = first + part->count; first < end;
         first += LIST_LENGTH) {
        size_t count = lesser(end - first, LIST_LENGTH);
        size_t good = indices_list(job->source.dtype, list, selector_read(context, first, count),
                                   count, &job->gather);
        if (good < count) {
            context->failure = (struct slice_failure){OUTCOME_BAD_INDEX, first + good, list[good]};
            return;
        }
        list_copy(job, part, list, count, first);
    }
}

/* ---- Compress ---- */

static uint64_t bits_of_bytes(const uint8_t *bytes, size_t count)
{
    uint64_t bits = 0;
#ifdef __SSE2__
    if (count == WORD_BITS) {
#pragma GCC unroll 4
        for (size_t i = 0; i < WORD_BITS; i += sizeof(__m128i)) {
            __m128i vector = _mm_loadu_si128((const void *)(bytes + i));
            bits |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(vector, _mm_setzero_si128())) << i;
        }
        return ~bits;
    }
#endif
    for (size_t i = 0; i < count; i++)
        bits |= (uint64_t)(bytes[i] != 0) << i;
    return bits;
}

/* The elements of a computed source follow the bits in the workspace's table. */
static uint64_t kept_elements(const struct workspace *workspace)
{
    return (uintptr_t)(workspace->table + MAX_COMPUTED_PLACES / WORD_BITS);
}

/* Fills the workspace's table, and returns how many of the part's places are selected. */
static uint64_t mask_read(struct slice_context *context, const struct part *part)
{
    const struct job *job = context->strategy->job;
    struct workspace *workspace = context->workspace;
    uint64_t *word = workspace->table, selected = 0, size = dtype_size(job->second.dtype);
    for (uint64_t done = 0; done < part->count; done += LIST_LENGTH) {
        uint64_t first = part->first + done, count = lesser(part->count - done, LIST_LENGTH);
        const uint8_t *bytes = selector_read(context, first, count);
        for (size_t i = 0; i < count; i += WORD_BITS, word++) {
            *word = bits_of_bytes(bytes + i, lesser(count - i, WORD_BITS));
            selected += (uint64_t)__builtin_popcountll(*word);
        }
        if (job->second.dtype)
            memcpy((void *)(kept_elements(workspace) + done * size),
                   evaluator_read(&workspace->evaluator, RESULT_SECOND, first * size, count),
                   count * size);
    }
    return selected;
}

/* Lists `origin + place * step` for each selected one of `count` places, and returns how many. */
static size_t bits_list(uint64_t *list, const uint64_t *words, size_t count, uint64_t origin,
                        uint64_t step)
{
    uint64_t *next = list;
    for (size_t first = 0; first < count; first += WORD_BITS, origin += WORD_BITS * step)
        for (uint64_t bits = *words++; bits; bits &= bits - 1)
            *next++ = origin + (uint64_t)__builtin_ctzll(bits) * step;
    return (size_t)(next - list);
}

static void positions_write(const struct job *job, const uint64_t *list, size_t count, uint64_t row)
{
    const struct shape *shape = &job->gather.leading;
    uint64_t width = job->gather.row.count;
    raw64 *to = (raw64 *)job->destination.address + row * width;
    if (width == 1)
        memcpy(to, list, count * sizeof *list);
    for (size_t i = 0; width > 1 && i < count; i++, to += width) {
        uint64_t rest = list[i];
        for (uint32_t axis = 0; axis + 1 < width; rest /= shape->extents[axis++])
            to[width - 1 - axis] = rest % shape->extents[axis];
        to[0] = rest;
    }
}

/* Lists the selected ones of `count` places from `done` in the part: positions, or rows' starts. */
static size_t selected_list(struct slice_context *context, const struct part *part, uint64_t done,
                            size_t count)
{
    const struct job *job = context->strategy->job;
    const struct operand *array = &job->gather.array;
    uint64_t *list = context->workspace->other, first = part->first + done;
    const uint64_t *words = context->workspace->table + done / WORD_BITS;
    uint64_t size = dtype_size(job->second.dtype), stride = (uint64_t)array->strides[0];
    if (job->second.dtype)
        return bits_list(list, words, count, kept_elements(context->workspace) + done * size, size);
    if (array->dtype && job->gather.leading.rank == 1)
        return bits_list(list, words, count, array->address + first * stride, stride);
    size_t selected = bits_list(list, words, count, first, 1);
    for (size_t i = 0; array->dtype && i < selected; i++)
        list[i] =
            array->address + (uint64_t)shape_offset(&job->gather.leading, array->strides, list[i]);
    return selected;
}

static void selected_write(struct slice_context *context, const struct part *part, uint64_t row)
{
    const struct job *job = context->strategy->job;
    uint64_t *list = context->workspace->other, capacity = job->gather.capacity;
    for (uint64_t done = 0; done < part->count && row < capacity; done += LIST_LENGTH) {
        size_t count = selected_list(context, part, done, lesser(part->count - done, LIST_LENGTH));
        count = lesser(count, capacity - row);
        if (gather_gives_positions(job))
            positions_write(job, list, count, row);
        else
            list_copy(job, part, list, count, row);
        row += count;
    }
}

/* Adds to the count after all earlier pieces have, and returns what it was. */
static uint64_t count_add_in_turn(struct split_region *split, uint64_t piece, uint64_t selected)
{
    pthread_mutex_lock(&split->lock);
    while (split->turn != piece)
        pthread_cond_wait(&split->turn_passed, &split->lock);
    uint64_t before = split->count;
    split->count += selected;
    split->turn++;
    pthread_cond_broadcast(&split->turn_passed);
    pthread_mutex_unlock(&split->lock);
    return before;
}

/* `split` is NULL if the part is the whole job. A wide row is counted with its last columns. */
static void compress_run(struct slice_context *context, const struct part *part,
                         struct split_region *split, uint64_t piece)
{
    const struct gather_job *gather = &context->strategy->job->gather;
    uint64_t selected = mask_read(context, part);
    bool ends_rows = part->first_column + part->columns == gather->row.count;
    uint64_t before = split ? count_add_in_turn(split, piece, ends_rows ? selected : 0) : 0;
    if (selected > 0)
        selected_write(context, part, before);
    if (split && piece + 1 < split->pieces)
        return;
    uint64_t count = gather_count_of(gather, before + selected);
    if (gather->count_address)
        element_write(gather->count_address, sizeof count, count);
    if (before + selected > gather->capacity)
        failure_note(&context->failure, OUTCOME_NO_ROOM, count);
}

/* ---- Both ---- */

static void gather_run(struct slice_context *context, const struct region *region,
                       struct split_region *split, uint64_t piece)
{
    struct part part = part_of(context->strategy, region);
    if (context->strategy->job->kind == JOB_TAKE)
        take_run(context, &part);
    else
        compress_run(context, &part, split, piece);
}

static void gather_run_whole(struct slice_context *context, const struct region *region)
{
    gather_run(context, region, NULL, 0);
}

static void gather_run_piece(struct slice_context *context, struct split_region *split,
                             uint64_t piece)
{
    struct region region = region_part(&split->region, piece, context->strategy->piece_length);
    gather_run(context, &region, split, piece);
}

/* The weight of one element of a row that is gathered. A row out of order costs a line at least. */
static uint64_t element_weight(const struct cpu_strategy *strategy, uint64_t width)
{
    const struct job *job = strategy->job;
    uint64_t size = dtype_size(job->destination.dtype);
    if (gather_gives_positions(job))
        return strategy_place_bytes(strategy) + size * job->gather.row.count;
    uint64_t read =
        greater(lesser(stride_distance(job->gather.array.row_strides[0]), LINE_BYTES), size);
    uint64_t jump = job->kind == JOB_TAKE
                        ? LINE_BYTES
                        : lesser(stride_distance(job->gather.array.strides[0]), LINE_BYTES);
    return size + greater(read, divide_up(jump, width)) + strategy_place_bytes(strategy) / width;
}

/* A region counts elements. A wide row is padded to whole pieces, so that no piece has two. */
static void gather_prepare(struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    uint64_t width = gather_gives_positions(job) ? 1 : greater(job->gather.row.count, 1);
    strategy->row_cost = 1; /* Even an empty mask has a count to write. */
    strategy_cut_slices(strategy, element_weight(strategy, width));
    uint64_t piece = job->second.dtype ? MAX_COMPUTED_PLACES : MAX_MASKED_PLACES;
    piece = greater(lesser(strategy->piece_length, piece), 1);
    strategy->piece_length = width > piece ? piece : piece / width * width;
    strategy->place_length = width > piece ? divide_up(width, piece) * piece : width;
}

const struct cpu_job_kind cpu_gather_kind = {
    .prepare = gather_prepare,
    .run_whole = gather_run_whole,
    .run_piece = gather_run_piece,
};
