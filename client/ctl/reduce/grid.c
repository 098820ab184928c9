#include "client/ctl/reduce/grid.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "client/ctl/reduce/expressions.h"
#include "client/ctl/terminal/number.h"
#include "client/ctl/terminal/report.h"

#define MOST_ROWS 50
#define LABEL_COLUMNS 26 /* that the longest edge and the frame take */
#define WIDEST_CELL 4

static struct gpuoffload_axis axis_make(struct reduction *reduction, uint32_t axis,
                                        const struct views *views)
{
    struct histogram *histogram = axis ? &reduction->results.y : &reduction->results.histogram;
    struct gpuoffload_view coordinates = views->of[axis ? ROLE_Y : ROLE_SOURCE];
    if (histogram_needs_range(&reduction->request)) {
        struct gpuoffload_reduce_options options = pass_options(reduction, PASS_FOR_RANGE, views);
        struct gpuoffload_result range = {.size = sizeof range};
        int status = gpuoffload_reduce_wait(reduction->session.stream, coordinates,
                                            PASS_FOR_RANGE.ops, &options, &range);
        histogram_adopt_range(histogram, status, &range);
    }
    return (struct gpuoffload_axis){coordinates, histogram->bins,
                                    .edges = histogram_edges_view(histogram, &reduction->session)};
}

void reduce_grid(struct reduction *reduction)
{
    struct histogram *x = &reduction->results.histogram, *y = &reduction->results.y;
    histogram_init(y, &reduction->request, 1, &reduction->session,
                   reduction->operands[ROLE_Y].array.dtype, &reduction->operands[ROLE_EDGES]);
    const uint64_t shape[] = {x->bins + GPUOFFLOAD_HISTOGRAM_EXTRAS,
                              y->bins + GPUOFFLOAD_HISTOGRAM_EXTRAS};
    if (shape[0] * shape[1] > GPUOFFLOAD_MAX_GROUPS)
        fail("%u by %u bins are too many: with 3 more on each axis, the limit is %d cells", x->bins,
             y->bins, GPUOFFLOAD_MAX_GROUPS);
    struct views views;
    views_collapse(&views, &reduction->session, reduction->operands, false, NO_AXIS);
    expressions_bind(reduction, &views);
    const struct gpuoffload_axis axes[] = {axis_make(reduction, 0, &views),
                                           axis_make(reduction, 1, &views)};
    histogram_allocate(y, &reduction->session, shape[0]);
    struct gpuoffload_histogramdd_options options = {.size = sizeof options,
                                                     .flags = reduction->request.flags,
                                                     .weights = views.of[ROLE_WEIGHTS],
                                                     .mask = views.of[ROLE_MASK]};
    struct gpuoffload_submit submit = {.size = sizeof submit, .flags = GPUOFFLOAD_BLOCK};
    check(gpuoffload_histogramdd(reduction->session.stream,
                                 gpuoffload_array(y->cells, y->dtype, 2, shape), axes, 2, &options,
                                 &submit));
}

/* A drawing, each of whose marks stands for `across` by `up` bins. */
struct drawing {
    const struct histogram *x, *y;
    uint32_t across, up;
};

static double mark_total(const struct drawing *drawing, uint32_t x, uint32_t y)
{
    double total = 0;
    for (uint32_t line = x; line < MIN(x + drawing->across, drawing->x->bins); line++)
        for (uint32_t cell = y; cell < MIN(y + drawing->up, drawing->y->bins); cell++)
            total += dtype_read_real(drawing->y->dtype, histogram_line(drawing->y, line), cell);
    return total;
}

static struct text edge_text(const struct histogram *axis, uint32_t edge)
{
    const double *reals = axis->edges;
    double gap = fmin(edge > 0 ? reals[edge] - reals[edge - 1] : INFINITY,
                      edge < axis->bins ? reals[edge + 1] - reals[edge] : INFINITY);
    /* Eight digits do, unless they could not tell it from a neighbour. */
    if (axis->edges_dtype == GPUOFFLOAD_FLOAT64 && gap >= 1e-6 * fabs(reals[edge]))
        return text_format("%.8g", reals[edge]);
    return number_element(axis->edges_dtype, axis->edges, edge);
}

static const char *mark_text(double total, double greatest)
{
    if (isnan(total) || total < 0)
        return total < 0 ? "-" : "?";
    return text_shade(total == 0          ? 0
                      : total >= greatest ? TEXT_SHADES
                                          : (unsigned)MAX(ceil(total / greatest * TEXT_SHADES), 1));
}

/* Weights may cancel, so a total of zero is printed too if any cell has something. */
static void outside_print(const struct histogram *x, const struct histogram *y)
{
    double total = 0;
    bool is_filled = false;
    for (uint32_t line = 0; line < x->bins + GPUOFFLOAD_HISTOGRAM_EXTRAS; line++) {
        for (uint32_t cell = line < x->bins ? y->bins : 0;
             cell < y->bins + GPUOFFLOAD_HISTOGRAM_EXTRAS; cell++) {
            double value = dtype_read_real(y->dtype, histogram_line(y, line), cell);
            total += value;
            is_filled |= value != 0;
        }
    }
    if (is_filled)
        printf("outside the bins: %.15g\n", total);
}

static void legend_print(const struct drawing *drawing, double greatest)
{
    const struct histogram *x = drawing->x, *y = drawing->y;
    for (unsigned level = 1; greatest > 0 && level <= TEXT_SHADES; level++)
        printf("%s up to %.8g%s", text_shade(level), greatest * level / TEXT_SHADES,
               level < TEXT_SHADES ? "   " : "\n");
    if (drawing->across * drawing->up > 1)
        printf("(each mark adds up %u by %u bins%s; --json and --out give all)\n", drawing->across,
               drawing->up,
               x->bins % drawing->across || y->bins % drawing->up ? ", the last ones fewer" : "");
    outside_print(x, y);
}

void grid_print(const struct results *results)
{
    const struct histogram *x = &results->histogram, *y = &results->y;
    unsigned room = MAX(terminal_size_of(STDOUT_FILENO).columns, 2 * LABEL_COLUMNS) - LABEL_COLUMNS;
    struct drawing drawing = {x, y, howmany(x->bins, room), howmany(y->bins, MOST_ROWS)};
    uint32_t marks = howmany(x->bins, drawing.across), width = MIN(room / marks, WIDEST_CELL);
    uint32_t rows = howmany(y->bins, drawing.up);
    double greatest = 0;
    int margin = (int)strlen(edge_text(y, y->bins).chars);
    for (uint32_t row = 0; row < y->bins; row += drawing.up) {
        margin = MAX(margin, (int)strlen(edge_text(y, row).chars));
        for (uint32_t column = 0; column < x->bins; column += drawing.across) {
            double total = mark_total(&drawing, column, row);
            greatest = isfinite(total) ? fmax(greatest, total) : greatest;
        }
    }
    printf("%*s\n", margin, edge_text(y, y->bins).chars);
    for (uint32_t left = rows; left > 0; left--) {
        uint32_t row = (left - 1) * drawing.up;
        printf("%*s |", margin, edge_text(y, row).chars);
        for (uint32_t column = 0; column < x->bins; column += drawing.across) {
            const char *mark = mark_text(mark_total(&drawing, column, row), greatest);
            for (uint32_t i = 0; i < width; i++)
                fputs(mark, stdout);
        }
        puts("|");
    }
    struct text first = edge_text(x, 0);
    printf("%*s %s %*s\n", margin, "", first.chars,
           MAX((int)(marks * width + 1 - strlen(first.chars)), 0), edge_text(x, x->bins).chars);
    legend_print(&drawing, greatest);
}
