#include "client/ctl/reduce/results.h"

#include <math.h>

#include "client/ctl/files/npy.h"
#include "client/ctl/terminal/number.h"
#include "client/ctl/terminal/report.h"

/* One array of results: for each line, a value or a row of values, `pitch` elements apart. */
struct sheet {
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

static struct sheet sheet_of(const struct results *results, uint32_t op)
{
    const struct histogram *histogram = &results->histogram;
    if (op == OP_HISTOGRAM)
        return (struct sheet){results->lines, histogram->dtype, histogram_line(histogram, 0),
                              .pitch = histogram->bins + GPUOFFLOAD_HISTOGRAM_EXTRAS,
                              .row_length = histogram->bins};
    const struct column *column = &results->columns[__builtin_ctz(op)];
    return (struct sheet){results->lines, column->dtype, column->values, .pitch = 1};
}

static uint64_t sheet_place(const struct sheet *sheet, uint64_t line)
{
    return array_place(&sheet->lines, line) * sheet->pitch + sheet->first;
}

static void value_print_json(const struct sheet *sheet, uint64_t place)
{
    bool quoted =
        sheet->dtype == GPUOFFLOAD_FLOAT64 && !isfinite(((const double *)sheet->values)[place]);
    printf(quoted ? "\"%s\"" : "%s", number_element(sheet->dtype, sheet->values, place).chars);
}

/* Prints the part of the sheet whose subscripts before `axis` are number `line` in C order. */
static void sheet_print_json(const struct sheet *sheet, uint32_t axis, uint64_t line)
{
    bool in_line = axis == sheet->lines.rank;
    if (in_line && !sheet->row_length) {
        value_print_json(sheet, sheet_place(sheet, line));
        return;
    }
    uint64_t length = in_line ? sheet->row_length : sheet->lines.shape[axis];
    putchar('[');
    for (uint64_t i = 0; i < length; i++) {
        if (ferror(stdout))
            check_stdout();
        fputs(i ? ", " : "", stdout);
        if (in_line)
            value_print_json(sheet, sheet_place(sheet, line) + i);
        else
            sheet_print_json(sheet, axis + 1, line * length + i);
    }
    putchar(']');
}

static void histogram_print_json(const struct histogram *histogram, struct sheet sheet)
{
    struct sheet edges = {
        .dtype = GPUOFFLOAD_FLOAT64, .values = histogram->edges, .row_length = histogram->bins + 1};
    fputs("{\"edges\": ", stdout);
    sheet_print_json(&edges, 0, 0);
    fputs(", \"counts\": ", stdout);
    sheet_print_json(&sheet, 0, 0);
    sheet.row_length = 0;
    for (unsigned extra = 0; extra < GPUOFFLOAD_HISTOGRAM_EXTRAS; extra++) {
        sheet.first = histogram->bins + extra;
        printf(", \"%s\": ", histogram_extra_names[extra]);
        sheet_print_json(&sheet, 0, 0);
    }
    putchar('}');
}

void results_print_json(const struct results *results, const struct request *request)
{
    for (size_t i = 0; i < request->op_count; i++) {
        struct sheet sheet = sheet_of(results, request->order[i]);
        printf("%s\"%s\": ", i ? ", " : "{", op_name(request->order[i]));
        if (request->order[i] == OP_HISTOGRAM)
            histogram_print_json(&results->histogram, sheet);
        else
            sheet_print_json(&sheet, 0, 0);
    }
    puts("}");
}

void results_save(const struct results *results, const struct request *request,
                  struct output *output)
{
    struct sheet sheet = sheet_of(results, request->order[0]);
    struct array array = results->lines;
    array.dtype = sheet.dtype;
    array.fortran_order = false;
    if (sheet.row_length)
        array.shape[array.rank++] = sheet.row_length;
    npy_write_header(output->file, &array);
    size_t size = gpuoffload_dtype_size(sheet.dtype);
    for (uint64_t line = 0, count = array_count(&sheet.lines); line < count; line++)
        output_write(output, (const char *)sheet.values + sheet_place(&sheet, line) * size,
                     (sheet.row_length ?: 1) * size);
}
