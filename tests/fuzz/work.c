#include "tests/fuzz/work.h"

#include <string.h>

#include "compute/op.h"
#include "tests/fuzz/peer.h"

#define FLAG(name) WIRE(REDUCE_FLAG__REDUCE_FLAG_##name)
#define MOST_AXES 5
#define MOST_QUANTILES 130 /* a little over the limit */

struct shape {
    size_t rank;
    uint64_t lengths[MOST_AXES];
};

/* The operands that reductions and histograms share, and the shape of one result for each row. */
struct rows {
    WireView *source, *second, *mask, *segments;
    uint32_t flags;
    int32_t axis;
    struct shape shape;
};

uint64_t choose_buffer(struct choices *choices, uint64_t usual)
{
    uint32_t choice = choose(choices, 16);
    return choice >= HANDLE_SOURCE && choice < HANDLE_STREAM ? choice : usual;
}

static uint32_t choose_dtype(struct choices *choices)
{
    return DTYPE_FLOAT64 - choose(choices, DTYPE_FLOAT64);
}

static uint64_t choose_length(struct choices *choices)
{
    uint32_t choice = choose(choices, 32);
    if (choice < 24)
        return (choice + 3) % 8;
    return choice < 30 ? (UINT64_C(1) << (choice - 17)) + choose(choices, 3) - 1
                       : choose_number(choices);
}

static struct shape choose_shape(struct choices *choices)
{
    struct shape shape = {(choose(choices, MOST_AXES) + 1) % MOST_AXES};
    for (size_t axis = 0; axis < shape.rank; axis++)
        shape.lengths[axis] = choose_length(choices);
    return shape;
}

/* Each axis runs forwards, backwards, in steps or not at all, and any of them can be innermost. */
static void choose_strides(struct choices *choices, WireView *view)
{
    static const int64_t steps[] = {1, -1, 2, 0, 3, -2};
    view->n_strides = view->n_shape;
    view->strides = message_memory(view->n_shape * sizeof *view->strides);
    uint64_t packed = dtype_size(view->dtype), turn = choose(choices, MOST_AXES);
    for (size_t i = view->n_shape; i-- > 0;) {
        size_t axis = (i + turn) % view->n_shape;
        int64_t step = steps[choose(choices, COUNT_OF(steps))];
        uint64_t stride = packed * (uint64_t)(step < 0 ? -step : step);
        view->strides[axis] = (int64_t)(step < 0 ? 0 - stride : stride);
        view->offset += step < 0 && view->shape[axis] ? stride * (view->shape[axis] - 1) : 0;
        packed = step ? stride * view->shape[axis] : packed;
    }
}

/* Moves a view against either end of a buffer of the usual size, or one element beyond. */
static void choose_edge(struct choices *choices, WireView *view)
{
    uint64_t size = dtype_size(view->dtype), packed = size, below = 0, above = size;
    for (size_t axis = view->n_shape; axis-- > 0; packed *= view->shape[axis]) {
        uint64_t stride = view->n_strides ? (uint64_t)view->strides[axis] : packed;
        *((int64_t)stride < 0 ? &below : &above) += stride * (view->shape[axis] - 1);
    }
    uint32_t choice = choose(choices, 8);
    uint64_t beyond = choice >= 6 ? size : 0;
    view->offset = choice % 2 ? 0 - below - beyond : BUFFER_SIZE - above + beyond;
}

static WireView *choose_view(struct choices *choices, uint64_t buffer, uint64_t offset,
                             uint32_t dtype, struct shape shape)
{
    WireView *view = MESSAGE_NEW(view);
    view->buffer = buffer;
    view->offset = offset;
    view->dtype = dtype;
    view->n_shape = shape.rank;
    view->shape = memcpy(message_memory(sizeof shape.lengths), shape.lengths, sizeof shape.lengths);
    uint32_t changes = choose(choices, 16);
    if (changes & 1)
        view->buffer = choose_buffer(choices, buffer);
    if (changes & 2)
        view->offset += dtype_size(dtype) * choose(choices, 256);
    if (changes & 4)
        choose_strides(choices, view);
    if (changes & 8)
        choose_edge(choices, view);
    return view;
}

void choose_copy(struct choices *choices, WireCopy *copy)
{
    uint32_t dtype = choose_dtype(choices);
    struct shape shape = choose_shape(choices);
    copy->source = choose_view(choices, HANDLE_HOST, 0, dtype, shape);
    if (choose_rarely(choices, 8))
        shape = choose_shape(choices);
    copy->destination = choose_view(choices, HANDLE_SOURCE, 0, dtype, shape);
}

void choose_fill(struct choices *choices, WireFill *fill)
{
    uint32_t dtype = choose_dtype(choices);
    fill->destination = choose_view(choices, HANDLE_SOURCE, 0, dtype, choose_shape(choices));
    fill->value = choose_number(choices) & UINT64_MAX >> (64 - 8 * dtype_size(dtype));
}

/* The same shape, or one that broadcasts to it. */
static struct shape choose_like(struct choices *choices, struct shape shape)
{
    uint32_t choice = choose(choices, 4 * MOST_AXES);
    if (choice > 0 && choice <= shape.rank)
        shape.lengths[choice - 1] = 1;
    if (choice == MOST_AXES && shape.rank > 0)
        memmove(shape.lengths, shape.lengths + 1, --shape.rank * sizeof *shape.lengths);
    return shape;
}

WireView *choose_array(struct choices *choices, const WireView *source, uint32_t dtype)
{
    struct shape shape = {source->n_shape};
    memcpy(shape.lengths, source->shape, sizeof shape.lengths);
    return choose_view(choices, HANDLE_HOST, 0, dtype, choose_like(choices, shape));
}

static struct rows choose_rows(struct choices *choices, bool has_second)
{
    struct rows rows = {.flags = choose(choices, 2) ? FLAG(SKIP_NAN) : 0};
    struct shape shape = choose_shape(choices);
    uint32_t split = choose(choices, 3);
    if (split == 1 && shape.rank > 0) {
        size_t axis = choose(choices, (uint32_t)shape.rank);
        rows.flags |= FLAG(ALONG_AXIS);
        rows.axis = (int32_t)axis - (int32_t)(choose(choices, 2) * shape.rank);
        for (size_t kept = 0; kept < shape.rank; kept++)
            if (kept != axis)
                rows.shape.lengths[rows.shape.rank++] = shape.lengths[kept];
    } else if (split == 2) {
        shape.rank = 1;
        rows.shape = (struct shape){1, {choose_length(choices)}};
        uint32_t dtype = DTYPE_INT8 + (choose(choices, 8) + DTYPE_INT64 - DTYPE_INT8) % 8;
        rows.segments = choose_view(choices, HANDLE_HOST, 0, dtype,
                                    (struct shape){1, {rows.shape.lengths[0] + 1}});
    }
    rows.source = choose_view(choices, HANDLE_SOURCE, 0, choose_dtype(choices), shape);
    if (has_second) {
        uint32_t dtype = choose_dtype(choices);
        rows.second = choose_view(choices, HANDLE_HOST, 0, dtype, choose_like(choices, shape));
    }
    if (choose_rarely(choices, 3))
        rows.mask = choose_view(choices, HANDLE_HOST, 0, DTYPE_BOOL, choose_like(choices, shape));
    return rows;
}

void choose_topk(struct choices *choices, WireTopk *topk)
{
    struct rows rows = choose_rows(choices, false);
    topk->source = rows.source;
    topk->mask = rows.mask;
    topk->segments = rows.segments;
    topk->flags = rows.flags;
    topk->axis = rows.axis;
    topk->smallest = choose(choices, 2) == 1;
    topk->first_position = choose_rarely(choices, 4) ? choose_number(choices) : 0;
    rows.shape.lengths[rows.shape.rank++] = choose_length(choices);
    topk->values = choose_view(choices, HANDLE_DESTINATION, 0, rows.source->dtype, rows.shape);
    topk->positions =
        choose_view(choices, HANDLE_DESTINATION, BUFFER_SIZE / 2, DTYPE_INT64, rows.shape);
}

void choose_quantile(struct choices *choices, WireQuantile *quantile)
{
    struct rows rows = choose_rows(choices, false);
    quantile->source = rows.source;
    quantile->mask = rows.mask;
    quantile->flags = rows.flags;
    quantile->axis = rows.axis;
    quantile->method = choose(choices, WIRE(QUANTILE_METHOD__QUANTILE_METHOD_MEAN) + 1);
    size_t count = choose(choices, choose_rarely(choices, 3) ? MOST_QUANTILES : 4);
    double *fractions = message_memory(count * sizeof *fractions);
    uint32_t first = choose(choices, 256), step = choose(choices, 256);
    for (size_t i = 0; i < count; i++)
        fractions[i] = (double)((first + i * step) % 256) / 255;
    if (count > 0 && choose_rarely(choices, 4))
        fractions[0] = double_from_bits(choose_number(choices));
    quantile->fractions = (ProtobufCBinaryData){count * sizeof *fractions, (uint8_t *)fractions};
    rows.shape.rank = rows.segments ? 0 : rows.shape.rank;
    rows.shape.lengths[rows.shape.rank++] = count;
    uint32_t dtype = choose(choices, 2) ? rows.source->dtype : DTYPE_FLOAT64;
    quantile->destination = choose_view(choices, HANDLE_DESTINATION, 0, dtype, rows.shape);
}

static WireOutput **choose_outputs(struct choices *choices, uint32_t ops, uint32_t dtype,
                                   struct shape shape, size_t *count)
{
    uint64_t room = BUFFER_SIZE / (unsigned)__builtin_popcount(ops) / 8 * 8;
    WireOutput **outputs = message_memory(OP_END * sizeof(WireOutput *));
    for (; ops; ops &= ops - 1) {
        uint32_t op = (uint32_t)__builtin_ctz(ops);
        WireOutput *output = MESSAGE_NEW(output);
        output->op = 1 << op;
        output->view = choose_view(choices, HANDLE_DESTINATION, room * *count,
                                   op_result_dtype(op, dtype), shape);
        outputs[(*count)++] = output;
    }
    return outputs;
}

void choose_reduce(struct choices *choices, WireReduce *reduce, bool needs_outputs)
{
    do
        reduce->ops |= 1u << choose(choices, OP_END);
    while (choose_rarely(choices, 2));
    struct rows rows = choose_rows(choices, reduce->ops & 1u << OP_DOT);
    reduce->source = rows.source;
    reduce->second = rows.second;
    reduce->mask = rows.mask;
    reduce->segments = rows.segments;
    reduce->axis = rows.axis;
    uint32_t options = choose(choices, 16);
    reduce->flags = rows.flags | (options & 1 && reduce->ops & 1u << OP_SUM ? FLAG(EXACT) : 0);
    reduce->ddof = options >> 1 & 1;
    if (rows.flags & FLAG(ALONG_AXIS) && options & 8) {
        reduce->axis = 0;
        reduce->axes = 1 + choose(choices, 1u << rows.source->n_shape);
        rows.shape.rank = 0;
        for (size_t axis = 0; axis < rows.source->n_shape; axis++)
            if (!(reduce->axes >> axis & 1))
                rows.shape.lengths[rows.shape.rank++] = rows.source->shape[axis];
    }
    if (needs_outputs || rows.segments || rows.flags & FLAG(ALONG_AXIS) || options & 4)
        reduce->outputs = choose_outputs(choices, reduce->ops, rows.source->dtype, rows.shape,
                                         &reduce->n_outputs);
    else if (options & 8)
        reduce->flags |= FLAG(PARTIAL);
}

static WireView *choose_totals(struct choices *choices)
{
    uint64_t words = choose_rarely(choices, 4) ? choose_length(choices) : BUFFER_SIZE / 8;
    return choose_view(choices, HANDLE_DESTINATION, 0, DTYPE_UINT64, (struct shape){1, {words}});
}

void choose_group(struct choices *choices, WireGroup *group)
{
    static const enum op ops[] = {OP_SUM, OP_COUNT, OP_MEAN,   OP_VAR,   OP_STD,
                                  OP_MIN, OP_MAX,   OP_ARGMIN, OP_ARGMAX};
    do
        group->ops |= 1u << ops[choose(choices, COUNT_OF(ops))];
    while (choose_rarely(choices, 2));
    uint32_t options = choose(choices, 16), dtype = choose_dtype(choices);
    struct shape shape = choose_shape(choices);
    group->keys = choose_view(choices, HANDLE_SOURCE, 0, DTYPE_BOOL + choose(choices, 9), shape);
    group->values = choose_array(choices, group->keys, dtype);
    group->mask = options & 1 ? choose_array(choices, group->keys, DTYPE_BOOL) : NULL;
    group->flags = options & 2 ? FLAG(SKIP_NAN) : 0;
    group->correction = options >> 2 & 1;
    group->groups = choose_length(choices);
    if (options & 8)
        group->totals = choose_totals(choices);
    else
        group->outputs = choose_outputs(choices, group->ops, dtype,
                                        (struct shape){1, {group->groups}}, &group->n_outputs);
}

static double choose_real(struct choices *choices)
{
    uint64_t number = choose_number(choices);
    return number >> 52 && ~number >> 8 ? double_from_bits(number) : (double)(int64_t)number;
}

static WireView *choose_cells(struct choices *choices, WireHistogram *histogram, struct shape shape,
                              bool has_variances)
{
    if (histogram->weights && has_variances)
        histogram->variances =
            choose_view(choices, HANDLE_DESTINATION, BUFFER_SIZE / 2, DTYPE_FLOAT64, shape);
    return choose_view(choices, HANDLE_DESTINATION, 0,
                       histogram->weights ? DTYPE_FLOAT64 : DTYPE_INT64, shape);
}

static void choose_axes(struct choices *choices, WireHistogram *histogram)
{
    uint32_t options = choose(choices, 32);
    struct shape cells = {histogram->n_axes = 1 + choose(choices, MOST_AXES)};
    WireView *first =
        choose_view(choices, HANDLE_SOURCE, 0, choose_dtype(choices), choose_shape(choices));
    histogram->axes = message_memory(MOST_AXES * sizeof(WireAxis *));
    for (size_t i = 0; i < cells.rank; i++) {
        WireAxis *axis = histogram->axes[i] = MESSAGE_NEW(axis);
        axis->coordinates = i ? choose_array(choices, first, choose_dtype(choices)) : first;
        axis->bins = (uint32_t)choose_length(choices);
        cells.lengths[i] = axis->bins + UINT64_C(3);
        if (choose(choices, 2)) {
            axis->edges = choose_view(choices, HANDLE_HOST, 0, choose_dtype(choices),
                                      (struct shape){1, {axis->bins + UINT64_C(1)}});
        } else {
            axis->low = choose_real(choices);
            axis->high = choose_real(choices) + 1;
        }
    }
    histogram->weights = options & 1 ? choose_array(choices, first, choose_dtype(choices)) : NULL;
    histogram->mask = options & 2 ? choose_array(choices, first, DTYPE_BOOL) : NULL;
    if (options & 4) {
        histogram->totals = choose_totals(choices);
    } else {
        histogram->flags = options & 8 ? FLAG(ACCUMULATE) : 0;
        histogram->destination = choose_cells(choices, histogram, cells, options & 16);
    }
}

void choose_histogram(struct choices *choices, WireHistogram *histogram)
{
    uint32_t options = choose(choices, 24);
    if (options >= 16) {
        choose_axes(choices, histogram);
        return;
    }
    uint64_t bins = choose_length(choices);
    struct rows rows = choose_rows(choices, options & 1);
    histogram->source = rows.source;
    histogram->weights = rows.second;
    histogram->mask = rows.mask;
    histogram->segments = rows.segments;
    histogram->axis = rows.axis;
    histogram->flags = rows.flags | (options & 2 ? FLAG(ACCUMULATE) : 0);
    histogram->low = choose_real(choices);
    histogram->high = choose_real(choices) + 1;
    if (options & 4)
        histogram->edges =
            choose_view(choices, HANDLE_HOST, 0, DTYPE_FLOAT64, (struct shape){1, {bins + 1}});
    rows.shape.lengths[rows.shape.rank++] = bins + 3;
    histogram->destination = choose_cells(choices, histogram, rows.shape, options & 8);
}

static uint32_t choose_search_dtype(struct choices *choices)
{
    static const uint32_t dtypes[] = {DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_FLOAT16, DTYPE_BFLOAT16,
                                      DTYPE_INT8,    DTYPE_UINT8,   DTYPE_INT32};
    return dtypes[choose(choices, COUNT_OF(dtypes))];
}

void choose_search(struct choices *choices, WireSearch *search)
{
    uint64_t rows = choose_length(choices), columns = choose_length(choices);
    uint64_t count = choose_length(choices), k = choose_length(choices);
    uint32_t options = choose(choices, 8);
    struct shape queries = {1, {columns}}, hits = {1, {k}}, filter = {1, {rows}};
    if (options & 1) {
        queries = (struct shape){2, {count, columns}};
        hits = (struct shape){2, {count, k}};
    }
    if (options & 4)
        filter = (struct shape){2, {count, rows}};
    search->matrix = choose_view(choices, HANDLE_SOURCE, 0, choose_search_dtype(choices),
                                 (struct shape){2, {rows, columns}});
    search->queries = choose_view(choices, HANDLE_HOST, 0, choose_search_dtype(choices), queries);
    search->scores = choose_view(choices, HANDLE_DESTINATION, 0, DTYPE_FLOAT64, hits);
    search->rows = choose_view(choices, HANDLE_DESTINATION, BUFFER_SIZE / 2, DTYPE_INT64, hits);
    if (options & 2)
        search->filter = choose_view(choices, HANDLE_HOST, 0, DTYPE_BOOL, filter);
    search->metric = choose(choices, 4);
    search->first_row = choose_number(choices);
}

static uint64_t shape_count_from(struct shape shape, size_t first_axis)
{
    uint64_t count = 1;
    for (size_t axis = first_axis; axis < shape.rank; axis++)
        count *= shape.lengths[axis];
    return count;
}

void choose_take(struct choices *choices, WireTake *take)
{
    uint32_t dtype = choose_dtype(choices);
    struct shape rows = choose_shape(choices), indices = choose_shape(choices);
    struct shape result = {1, {shape_count_from(indices, 0) * shape_count_from(rows, 1)}};
    take->source = choose_view(choices, HANDLE_SOURCE, 0, dtype, rows);
    take->indices = choose_view(choices, HANDLE_HOST, 0, DTYPE_INT8 + choose(choices, 9), indices);
    take->destination = choose_view(choices, HANDLE_DESTINATION, 0, dtype, result);
}

void choose_compress(struct choices *choices, WireCompress *compress)
{
    uint32_t options = choose(choices, 16),
             dtype = options & 1 ? DTYPE_INT64 : choose_dtype(choices);
    struct shape shape = choose_shape(choices);
    if (!(options & 1))
        compress->source = choose_view(choices, HANDLE_SOURCE, 0, dtype, shape);
    shape.rank -= choose(choices, (uint32_t)shape.rank + 1);
    compress->mask = choose_view(choices, HANDLE_HOST, 0, DTYPE_BOOL, shape);
    struct shape room = {options & 2 ? 2 : 1, {choose_length(choices), shape.rank}};
    compress->destination = choose_view(choices, HANDLE_DESTINATION, 8, dtype, room);
    if (options & 4)
        compress->count =
            choose_view(choices, HANDLE_DESTINATION, 0, DTYPE_INT64, (struct shape){0});
    compress->row_axes = options & 8 ? choose(choices, MOST_AXES + 1) : 0;
}

void choose_contents(struct choices *choices, uint8_t *memory, size_t size)
{
    uint32_t dtype = choose(choices, 2) ? choose_dtype(choices) : DTYPE_INT64;
    uint64_t start = choose(choices, 4), count = choose_length(choices) + 1;
    uint64_t value = choose_number(choices), step = choose_number(choices);
    size_t width = dtype_size(dtype);
    for (size_t i = start; i - start < count && (i + 1) * width <= size; i++, value += step) {
        uint64_t bits = dtype == DTYPE_FLOAT64 ? bits_from_double((double)(int64_t)value) : value;
        memcpy(memory + i * width, &bits, width);
    }
}
