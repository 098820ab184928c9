#include "bench/grid/cases.h"

#include <err.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_TYPES "uint8,int8,int16,int32,int64,float16,float32,float64"
#define DEFAULT_WIDTHS "2,3,10,37,300,5000"
#define DEFAULT_MEANS "2,10,100"
#define DEFAULT_BINS "256,3000,100000"

#define MAX_LIST 32
#define MAX_NUMBER (1U << 20)
#define MAX_BINS_BOUND_BY_MEMORY 4096
#define EXIT_USAGE 2

struct numbers {
    unsigned values[MAX_LIST], count;
};

struct maker {
    struct grid grid;
    struct numbers widths, means, bins;
    regex_t only;
};

/* `max` and `argmax` also run alone, since a lone result adds the least to the reference. */
static const struct reduction {
    const char *name;
    uint32_t ops;
    bool mixes_types;
} reductions[] = {
    {"sum", GPUOFFLOAD_SUM},
    {"max", GPUOFFLOAD_MAX},
    {"argmax", GPUOFFLOAD_ARGMAX},
    {"extrema", GPUOFFLOAD_MIN | GPUOFFLOAD_MAX | GPUOFFLOAD_ARGMIN | GPUOFFLOAD_ARGMAX},
    {"moments", GPUOFFLOAD_MEAN | GPUOFFLOAD_STD},
    {"count", GPUOFFLOAD_COUNT_NONZERO},
    {"dot", GPUOFFLOAD_DOT},
    {"mixed_dot", GPUOFFLOAD_DOT, true},
};

static const char *const layout_names[] = {"flat", "masked", "nans", "rows", "columns", "segments"};

static unsigned number_parse(const char *option, const char *text)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    if (*end || number < 1 || number > MAX_NUMBER)
        errx(EXIT_USAGE, "%s takes numbers from 1 to %u, not '%s'", option, MAX_NUMBER, text);
    return (unsigned)number;
}

/* NumPy gives the CPU benchmark its answers, and has no bfloat16. */
static unsigned dtype_parse(const char *option, const char *text)
{
    for (unsigned dtype = GPUOFFLOAD_INT8; dtype <= GPUOFFLOAD_FLOAT64; dtype++)
        if (dtype != GPUOFFLOAD_BFLOAT16 && strcmp(gpuoffload_dtype_name(dtype), text) == 0)
            return dtype;
    errx(EXIT_USAGE, "%s takes NumPy's integer and float types, not '%s'", option, text);
}

static struct numbers list_parse(const char *option, const char *text,
                                 unsigned (*item_parse)(const char *, const char *))
{
    struct numbers list = {0};
    char *copy = strdup(text), *rest = copy;
    if (!copy)
        err(EXIT_FAILURE, "cannot copy %s", option);
    while (rest) {
        if (list.count == MAX_LIST)
            errx(EXIT_USAGE, "%s takes at most %d values", option, MAX_LIST);
        list.values[list.count++] = item_parse(option, strsep(&rest, ","));
    }
    free(copy);
    return list;
}

static void case_add(struct maker *maker, const char *work, struct grid_case one)
{
    char bins[16] = "", width[16] = "";
    if (one.bins)
        snprintf(bins, sizeof bins, ":%u", one.bins);
    if (one.width)
        snprintf(width, sizeof width, ":%u", one.width);
    snprintf(one.name, sizeof one.name, "%s%s %s %s%s", work, bins,
             gpuoffload_dtype_name(one.dtype), layout_names[one.layout], width);
    if (regexec(&maker->only, one.name, 0, NULL, 0) != 0)
        return;
    struct grid *grid = &maker->grid;
    grid->cases = reallocarray(grid->cases, grid->count + 1, sizeof one);
    if (!grid->cases)
        err(EXIT_FAILURE, "cannot list the cases");
    grid->cases[grid->count++] = one;
}

static void works_add(struct maker *maker, enum gpuoffload_dtype dtype, enum layout layout,
                      unsigned width)
{
    const struct grid_case shaped = {.dtype = dtype, .layout = layout, .width = width};
    enum gpuoffload_dtype another =
        dtype == GPUOFFLOAD_FLOAT32 ? GPUOFFLOAD_FLOAT64 : GPUOFFLOAD_FLOAT32;
    for (size_t i = 0; i < sizeof reductions / sizeof *reductions; i++) {
        struct grid_case one = shaped;
        one.ops = reductions[i].ops;
        if (one.ops == GPUOFFLOAD_DOT)
            one.other = reductions[i].mixes_types ? another : dtype;
        case_add(maker, reductions[i].name, one);
    }
    if (layout >= LAYOUT_ROWS)
        return;
    if (dtype >= GPUOFFLOAD_FLOAT16) {
        struct grid_case one = shaped;
        one.ops = GPUOFFLOAD_SUM;
        one.exact = true;
        case_add(maker, "exact_sum", one);
    }
    for (unsigned i = 0; i < maker->bins.count; i++) {
        struct grid_case one = shaped;
        one.bins = maker->bins.values[i];
        case_add(maker, "histogram", one);
        one.explicit_edges = true;
        case_add(maker, "edges", one);
    }
}

static void shapes_add(struct maker *maker, enum gpuoffload_dtype dtype)
{
    works_add(maker, dtype, LAYOUT_FLAT, 0);
    works_add(maker, dtype, LAYOUT_MASKED, 0);
    if (dtype >= GPUOFFLOAD_FLOAT16)
        works_add(maker, dtype, LAYOUT_NANS, 0);
    for (enum layout layout = LAYOUT_ROWS; layout <= LAYOUT_SEGMENTS; layout++) {
        const struct numbers *widths = layout == LAYOUT_SEGMENTS ? &maker->means : &maker->widths;
        for (unsigned i = 0; i < widths->count; i++)
            works_add(maker, dtype, layout, widths->values[i]);
    }
}

static const char *text_or(const char *text, const char *otherwise)
{
    return text ? text : otherwise;
}

struct grid grid_make(struct grid_options options)
{
    struct maker maker = {
        .widths = list_parse("--widths", text_or(options.widths, DEFAULT_WIDTHS), number_parse),
        .means = list_parse("--means", text_or(options.means, DEFAULT_MEANS), number_parse),
        .bins = list_parse("--bins", text_or(options.bins, DEFAULT_BINS), number_parse),
    };
    struct numbers types =
        list_parse("--types", text_or(options.types, DEFAULT_TYPES), dtype_parse);
    if (regcomp(&maker.only, text_or(options.only, ""), REG_EXTENDED | REG_NOSUB) != 0)
        errx(EXIT_USAGE, "--only takes a regular expression, not '%s'", options.only);
    for (unsigned i = 0; i < types.count; i++)
        shapes_add(&maker, types.values[i]);
    regfree(&maker.only);
    return maker.grid;
}

bool grid_case_is_bound_by_memory(const struct grid_case *one)
{
    return !one->explicit_edges && one->bins <= MAX_BINS_BOUND_BY_MEMORY;
}
