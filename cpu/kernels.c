/* The vector loops for one instruction set, which the build names in KERNELS and KERNELS_NAME. */
#include "cpu/kernels.h"

#include "cpu/reduction/tile_sum.h"
#include "cpu/reduction/traversal/columns.h"
#include "cpu/reduction/traversal/long_rows.h"
#include "cpu/reduction/traversal/medium_rows.h"
#include "cpu/reduction/traversal/segments.h"
#include "cpu/reduction/traversal/short_rows.h"

const struct kernels KERNELS = {
    .name = KERNELS_NAME,
    .sum_tile = sum_tile,
    .reduce_long_row = reduce_long_row,
    .reduce_columns = reduce_columns,
    .column_totals = {column_totals_save, column_totals_join, column_totals_make_states},
    .reduce_many = {[TRAVERSAL_LONG_ROWS] = reduce_long_rows,
                    [TRAVERSAL_MEDIUM_ROWS] = reduce_medium_rows,
                    [TRAVERSAL_SHORT_ROWS] = reduce_short_rows,
                    [TRAVERSAL_SEGMENTS] = reduce_segments},
    .streams_finish = streams_finish,
    .histogram = &HISTOGRAM_LOOPS(KERNELS),
    .group = GROUP_LOOP(KERNELS),
    .instructions = &INSTRUCTION_LOOPS(KERNELS),
    .search = &SEARCH_LOOPS(KERNELS),
    .sieve = SIEVE(KERNELS),
    .ranks = &RANK_LOOPS(KERNELS),
};
