#include "client/ctl/reduce/results.h"

#include <math.h>

#include "client/ctl/files/npy.h"
#include "client/ctl/terminal/number.h"
#include "client/ctl/terminal/report.h"

/* One array of results: for each line, a value or a row of values, `pitch` elements apart. */
struct result_array {
    struct array lines;
    enum gpuoffload_dtype dtype;
    const void *values;
    uint64_t pitch, first;
    uint32_t row_length; /* 0 for a single value */
};

void results_take(struct results *results, uint32_t ops, const struct gpuoffload_result *result)
{
    for (; ops; ops &= ops - 1) {
        struct gpuoffload_number number = gpuoffload_result_get(result, ops & -ops);
        struct column *column = &results->columns[__builtin_ctz(ops)];
        *column = (struct column){number.dtype, &column->scalar};
        if (number.dtype == GPUOFFLOAD_BOOL)
            column->scalar.truth = number.integer != 0;
        else if (number.dtype == GPUOFFLOAD_INT64)
            column->scalar.integer = number.integer;
        else if (number.dtype == GPUOFFLOAD_UINT64)
            column->scalar.unsigned_integer = number.unsigned_integer;
        else
            column->scalar.real = number.real;
    }
}

static struct result_array result_of(const struct results *results, uint32_t op)
{
    const struct histogram *histogram = results->y.bins ? &results->y : &results->histogram;
    const struct array grid = {.rank = 1, .shape = {results->histogram.bins}};
    if (op == OP_HISTOGRAM)
        return (struct result_array){
            results->y.bins ? grid : results->lines, histogram->dtype, histogram_line(histogram, 0),
            .pitch = histogram->bins + GPUOFFLOAD_HISTOGRAM_EXTRAS, .row_length = histogram->bins};
    const struct column *column = &results->columns[__builtin_ctz(op)];
    return (struct result_array){results->lines, column->dtype, column->values, .pitch = 1};
}

static uint64_t result_position(const struct result_array *result, uint64_t line)
{
    return array_position(&result->lines, line) * result->pitch + result->first;
}

static void value_print_json(const struct result_array *result, uint64_t position)
{
    bool quoted = result->dtype == GPUOFFLOAD_FLOAT64 &&
                  !isfinite(((const double *)result->values)[position]);
    printf(quoted ? "\"%s\"" : "%s", number_element(result->dtype, result->values, position).chars);
}

/* Prints the part of the result whose subscripts before `axis` are number `line` in C order. */
static void result_print_json(const struct result_array *result, uint32_t axis, uint64_t line)
{
    bool in_line = axis == result->lines.rank;
    if (in_line && !result->row_length) {
        value_print_json(result, result_position(result, line));
        return;
    }
    uint64_t length = in_line ? result->row_length : result->lines.shape[axis];
    putchar('[');
    for (uint64_t i = 0; i < length; i++) {
        if (ferror(stdout))
            check_stdout();
        fputs(i ? ", " : "", stdout);
        if (in_line)
            value_print_json(result, result_position(result, line) + i);
        else
            result_print_json(result, axis + 1, line * length + i);
    }
    putchar(']');
}

static void edges_print_json(const struct histogram *histogram)
{
    struct result_array edges = {.dtype = histogram->edges_dtype,
                                 .values = histogram->edges,
                                 .row_length = histogram->bins + 1};
    result_print_json(&edges, 0, 0);
}

/* The cells that lie outside the bins of both axes. */
static void corners_print_json(const struct histogram *x, const struct histogram *y)
{
    for (unsigned extra = 0; extra < GPUOFFLOAD_HISTOGRAM_EXTRAS; extra++) {
        struct result_array row = {.dtype = y->dtype,
                                   .values = histogram_line(y, x->bins + extra),
                                   .first = y->bins,
                                   .row_length = GPUOFFLOAD_HISTOGRAM_EXTRAS};
        fputs(extra ? ", " : ", \"corners\": [", stdout);
        result_print_json(&row, 0, 0);
    }
    putchar(']');
}

/* With two axes, the edges and each extra are a pair, which has one list for each axis. */
static void histogram_print_json(const struct results *results, struct result_array result)
{
    const struct histogram *x = &results->histogram, *y = results->y.bins ? &results->y : NULL;
    fputs(y ? "{\"edges\": [" : "{\"edges\": ", stdout);
    edges_print_json(x);
    if (y) {
        fputs(", ", stdout);
        edges_print_json(y);
        putchar(']');
    }
    fputs(", \"counts\": ", stdout);
    result_print_json(&result, 0, 0);
    result.row_length = 0;
    for (unsigned extra = 0; extra < GPUOFFLOAD_HISTOGRAM_EXTRAS; extra++) {
        printf(", \"%s\": %s", histogram_extra_names[extra], y ? "[" : "");
        if (y) {
            struct result_array row = {.dtype = y->dtype,
                                       .values = histogram_line(y, x->bins + extra),
                                       .row_length = y->bins};
            result_print_json(&row, 0, 0);
            fputs(", ", stdout);
        }
        result.first = (y ?: x)->bins + extra;
        result_print_json(&result, 0, 0);
        fputs(y ? "]" : "", stdout);
    }
    if (y)
        corners_print_json(x, y);
    putchar('}');
}

void results_print_json(const struct results *results, const struct request *request)
{
    for (size_t i = 0; i < request->op_count; i++) {
        struct result_array result = result_of(results, request->order[i]);
        printf("%s\"%s\": ", i ? ", " : "{", op_name(request->order[i]));
        if (request->order[i] == OP_HISTOGRAM)
            histogram_print_json(results, result);
        else
            result_print_json(&result, 0, 0);
    }
    puts("}");
}

void results_save(const struct results *results, const struct request *request,
                  struct output *output)
{
    struct result_array result = result_of(results, request->order[0]);
    struct array array = result.lines;
    array.dtype = result.dtype;
    array.fortran_order = false;
    if (result.row_length)
        array.shape[array.rank++] = result.row_length;
    npy_write_header(output->file, &array);
    size_t size = gpuoffload_dtype_size(result.dtype);
    for (uint64_t line = 0, count = array_count(&result.lines); line < count; line++)
        output_write(output, (const char *)result.values + result_position(&result, line) * size,
                     (result.row_length ?: 1) * size);
}
