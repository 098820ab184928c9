/* Aligned columns on standard output. Cells are escaped, so they may hold anyone's text. */
#ifndef CLIENT_CTL_TERMINAL_TABLE_H
#define CLIENT_CTL_TERMINAL_TABLE_H

#include <stddef.h>

#define TABLE_MAX_COLUMNS 40

struct table {
    /* A letter a column: 'l' or 'r' for its alignment, or '~' for the one, aligned left, that is
     * cut short when the table is too wide. */
    const char *columns;
    char **cells;
    size_t cell_count;
};

/* Add the next cell, or a whole row of cells divided by '|'. */
void table_add(struct table *table, const char *cell);
void table_add_row(struct table *table, const char *cells);

/* Prints the table and releases its cells. A `width` of 0 sets no limit. */
void table_finish(struct table *table, unsigned width);

#endif
