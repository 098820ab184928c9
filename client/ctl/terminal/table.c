#include "client/ctl/terminal/table.h"

#include <stdlib.h>
#include <string.h>

#include "client/ctl/terminal/report.h"
#include "client/ctl/terminal/text.h"

#define GAP 2
#define NARROWEST_CUT 10
#define ELLIPSIS "..."

void table_add(struct table *table, const char *cell)
{
    size_t count = table->cell_count++;
    if ((count & (count + 1)) == 0)
        table->cells = check_memory(reallocarray(table->cells, 2 * count + 1, sizeof(char *)));
    table->cells[count] = check_memory(text_escape(cell));
}

void table_add_row(struct table *table, const char *cells)
{
    struct text row = text_format("%s", cells);
    for (char *rest = row.chars; rest;)
        table_add(table, strsep(&rest, "|"));
}

static void table_measure(const struct table *table, unsigned limit, unsigned *widths)
{
    size_t columns = strlen(table->columns);
    for (size_t i = 0; i < table->cell_count; i++) {
        unsigned width = text_width(table->cells[i]);
        if (width > widths[i % columns])
            widths[i % columns] = width;
    }
    unsigned total = 0;
    for (size_t column = 0; column < columns; column++)
        total += widths[column] + (column ? GAP : 0);
    const char *cut = strchr(table->columns, '~');
    if (limit && cut)
        for (unsigned *width = &widths[cut - table->columns];
             total > limit && *width > NARROWEST_CUT; total--)
            --*width;
}

/* Padding is only counted in `owed` until more text follows, so that no line ends with spaces. */
static void cell_print(char *cell, char alignment, unsigned width, unsigned *owed)
{
    const char *suffix = "";
    if (text_width(cell) > width) {
        cell[text_fit(cell, width - strlen(ELLIPSIS))] = '\0';
        suffix = ELLIPSIS;
    }
    size_t length = strlen(cell);
    while (length && cell[length - 1] == ' ')
        cell[--length] = '\0';
    unsigned padding = width - text_width(cell) - (unsigned)strlen(suffix);
    if (alignment == 'r')
        *owed += padding;
    if (length) {
        printf("%*s%s%s", (int)*owed, "", cell, suffix);
        *owed = 0;
    }
    *owed += GAP + (alignment == 'r' ? 0 : padding);
}

void table_finish(struct table *table, unsigned width)
{
    size_t columns = strlen(table->columns);
    unsigned widths[TABLE_MAX_COLUMNS] = {0}, owed = 0;
    table_measure(table, width, widths);
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % columns;
        cell_print(table->cells[i], table->columns[column], widths[column], &owed);
        free(table->cells[i]);
        if (column == columns - 1) {
            putchar('\n');
            owed = 0;
        }
    }
    free(table->cells);
}
