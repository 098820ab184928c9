/* A case's operands are copies of one piece, laid end to end. This is the piece, on the host. */
#ifndef BENCH_GPU_PIECE_H
#define BENCH_GPU_PIECE_H

#include "bench/grid/cases.h"

struct piece {
    const struct grid_case *of;
    uint64_t count, lines; /* of elements; and of matrix rows or segments, or else elements again */
    uint64_t other_count;
    void *values, *other;
    uint8_t *mask;
    int64_t *offsets;
    double low, high, *edges;
};

/* For a case of about `size` bytes. With `spread`, floats differ so much in magnitude that nearly
 * every addition rounds. */
struct piece piece_make(const struct grid_case *of, uint64_t size, bool spread);
void piece_free(struct piece *piece);

/* Whether each copy has results of its own, as rows and segments do. */
bool piece_results_repeat(const struct piece *piece);

/* For each operation. */
uint64_t piece_result_count(const struct piece *piece, uint64_t copies);

/* The bytes read and written, if no value has fewer than `narrowest`. */
uint64_t piece_traffic(const struct piece *piece, uint64_t copies, uint64_t narrowest);

/* How many copies make the case read and write `size` bytes. At least two. */
uint64_t piece_copies_for(const struct piece *piece, uint64_t size);

#endif
