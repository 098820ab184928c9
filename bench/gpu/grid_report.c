#include "bench/gpu/grid_report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/gpu/fatal.h"

#define MEDIAN_TARGET 0.85
#define WORST_TARGET 0.5
#define WORST_LISTED 20

struct cell {
    const struct grid_case *of;
    const struct finding *finding;
};

/* Only a card with slow float64 has a ceiling other than the read. */
static double cell_ratio(const struct cell *cell)
{
    return cell->finding->of_ceiling > 0 ? cell->finding->of_ceiling : cell->finding->of_read;
}

static int ratio_compare(const void *left, const void *right)
{
    double a = cell_ratio(left), b = cell_ratio(right);
    return (a > b) - (a < b);
}

static const char *shape_name(const struct grid_case *one)
{
    return strrchr(one->name, ' ') + 1;
}

/* Whether the two have the same work and type. */
static bool cases_share_line(const struct grid_case *a, const struct grid_case *b)
{
    return strncmp(a->name, b->name, (size_t)(shape_name(a) - a->name)) == 0;
}

static bool cases_share_column(const struct grid_case *a, const struct grid_case *b)
{
    return a->layout == b->layout && a->width == b->width;
}

/* Leaves in `firsts` the first case of each kind, and returns how many kinds there are. */
static size_t kinds_find(const struct grid *grid, const struct grid_case **firsts,
                         bool (*are_alike)(const struct grid_case *, const struct grid_case *))
{
    size_t count = 0;
    for (size_t i = 0; i < grid->count; i++) {
        size_t kind = 0;
        while (kind < count && !are_alike(firsts[kind], &grid->cases[i]))
            kind++;
        if (kind == count)
            firsts[count++] = &grid->cases[i];
    }
    return count;
}

static void cell_print(const struct campaign *campaign, const struct grid_case *line,
                       const struct grid_case *column)
{
    for (size_t i = 0; i < campaign->grid.count; i++) {
        struct cell cell = {&campaign->grid.cases[i], &campaign->findings[i]};
        if (!cases_share_column(cell.of, column) || !cases_share_line(cell.of, line))
            continue;
        if (cell.finding->verdict == VERDICT_RIGHT)
            printf("%6.0f", 100 * cell_ratio(&cell));
        else
            printf("%6s", cell.finding->verdict == VERDICT_FAILED ? "FAIL" : "-");
        return;
    }
    printf("%6s", "");
}

static void heat_map_print(const struct campaign *campaign)
{
    const struct grid_case **lines = allocate(campaign->grid.count, sizeof(void *));
    const struct grid_case **columns = allocate(campaign->grid.count, sizeof(void *));
    size_t line_count = kinds_find(&campaign->grid, lines, cases_share_line);
    size_t column_count = kinds_find(&campaign->grid, columns, cases_share_column);
    printf("%-25s", "per cent; - is left out");
    for (size_t j = 0; j < column_count; j++) {
        char label[16];
        snprintf(label, sizeof label, "%c%u", *shape_name(columns[j]), columns[j]->width);
        printf("%6.*s", columns[j]->width ? 15 : 4,
               columns[j]->width ? label : shape_name(columns[j]));
    }
    for (size_t i = 0; i < line_count; i++) {
        printf("\n%-25.*s", (int)(shape_name(lines[i]) - lines[i]->name), lines[i]->name);
        for (size_t j = 0; j < column_count; j++)
            cell_print(campaign, lines[i], columns[j]);
    }
    puts("\n");
    free((void *)lines);
    free((void *)columns);
}

static void target_print(const char *what, double ratio, double target, bool has_slow_float64)
{
    if (has_slow_float64)
        printf("%s: %.2f of the ceiling, which is the read or the card's slow float64\n", what,
               ratio);
    else
        printf("%s: %.2f of a plain read, with a target of %g  %s\n", what, ratio, target,
               ratio >= target ? "met" : "MISSED");
}

void grid_report(const struct campaign *campaign)
{
    struct cell *ranked = allocate(campaign->grid.count, sizeof *ranked);
    size_t count = 0, timed = 0;
    for (size_t i = 0; i < campaign->grid.count; i++) {
        struct cell cell = {&campaign->grid.cases[i], &campaign->findings[i]};
        timed += cell.finding->of_read > 0;
        if (cell.finding->of_read > 0 && grid_case_is_bound_by_memory(cell.of))
            ranked[count++] = cell;
    }
    if (timed > 0)
        heat_map_print(campaign);
    qsort(ranked, count, sizeof *ranked, ratio_compare);
    for (size_t i = 0; i < count && i < WORST_LISTED; i++) {
        printf("%-34s %.2f of a plain read", ranked[i].of->name, ranked[i].finding->of_read);
        if (ranked[i].finding->of_ceiling > 0)
            printf(", %.2f of the ceiling", ranked[i].finding->of_ceiling);
        putchar('\n');
    }
    if (count > 0) {
        bool is_slow = ranked[0].finding->of_ceiling > 0;
        double median = (cell_ratio(&ranked[(count - 1) / 2]) + cell_ratio(&ranked[count / 2])) / 2;
        target_print("median", median, MEDIAN_TARGET, is_slow);
        target_print("worst", cell_ratio(&ranked[0]), WORST_TARGET, is_slow);
    }
    free(ranked);
}
