/* Prints aligned columns on standard output. Cells are escaped, so they may hold anyone's text. */
#ifndef CLIENT_CTL_TERMINAL_TABLE_H
#define CLIENT_CTL_TERMINAL_TABLE_H

#include <stddef.h>

#define TABLE_MAX_COLUMNS 40

struct table {
    /* This has one letter for each column: 'l' to align it left, or 'r' to align it right. One
     * column may have '~', which aligns it left and cuts it short when the table is too wide. */
    const char *columns;
    char **cells;
    size_t cell_count;
};

/* These add the next cell, or a whole row whose cells are separated by '|'. */
void table_add(struct table *table, const char *cell);
void table_add_row(struct table *table, const char *cells);

/* Prints the table and releases its cells. A `width` of 0 sets no limit. */
void table_finish(struct table *table, unsigned width);

#endif
