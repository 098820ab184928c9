/* The loops of a grouped job, which cpu/group/loops.c defines for each instruction set. */
#ifndef CPU_GROUP_LOOPS_H
#define CPU_GROUP_LOOPS_H

#include "compute/group/pass.h"
#include "cpu/histogram/loops.h"
#include "cpu/job_kind.h"

/* Runs of this many cells are dealt out in turn to the locks. */
#define GROUP_RUN_CELLS 256
#define GROUP_LOCKS 32

/* The table of a pass, which all its pieces share. */
struct group_table {
    uint64_t *words;
    struct cell_index *indexes[GROUP_MAX_AXES];
    struct {
        _Alignas(LINE_BYTES) pthread_mutex_t mutex;
    } locks[GROUP_LOCKS];
};

/* The most that a worker's own table has beyond the cells of its piece. */
#define MAX_EXTRA_CELLS 32

/* Such a table must be cleared and joined, which costs more for a word once it outgrows a cache. */
static inline bool own_table_pays(const struct group_pass *pass, uint64_t cells, uint64_t places)
{
    uint64_t size = (cells + MAX_EXTRA_CELLS) * pass->layout.words;
    return size <= lesser(PRIVATE_TABLE_BYTES / 8, 8 * places) ||
           size <= lesser(PRIVATE_GROUPS_BYTES / 8, 2 * places);
}

/* Adds some places to the table, and returns their exponents. A survey adds nothing. */
typedef struct exponent_range group_loop(struct slice_context *context,
                                         const struct group_pass *pass, struct group_table *table,
                                         const struct region *places);

#define GROUP_LOOP_NAMED(kernels) kernels##_group
#define GROUP_LOOP(kernels) GROUP_LOOP_NAMED(kernels)
group_loop GROUP_LOOP(KERNELS);

#endif
