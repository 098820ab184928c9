/*
 * How each kind of job does its work, without knowing about threads or queues. Rows that fit in a
 * slice are run whole. A longer row is cut into pieces, which several threads may run at once.
 */
#ifndef CPU_METHOD_H
#define CPU_METHOD_H

#include <pthread.h>

#include "base/list.h"
#include "cpu/kernels.h"

struct failure {
    uint32_t code; /* enum outcome_code */
    uint64_t index;
};

/* One thread's turn at a job. */
struct effort {
    const struct plan *plan;
    struct workspace *workspace;
    struct outcome *outcome; /* only for the state of a JOB_WHOLE */
    struct failure failure;
};

/* What the pieces of a long run share. */
struct cut {
    struct run run;
    uint64_t pieces;
    pthread_mutex_t lock;
    struct list subtrees; /* finished, and waiting for their siblings */
};

struct method {
    void (*run_whole)(struct effort *effort, const struct run *run);
    void (*run_piece)(struct effort *effort, struct cut *cut, uint64_t piece);
};

extern const struct method transfer_method, reduction_method, histogram_method;

/* Frees what the pieces of an abandoned reduction left behind. */
void cut_discard_subtrees(struct cut *cut);

uint64_t histogram_scratch_bytes(const struct plan *plan);
void histogram_check_edges(struct effort *effort);

/* Keeps the failure that a single thread would report: the lowest code, then the lowest index. */
static inline void failure_note(struct failure *failure, uint32_t code, uint64_t index)
{
    if (code != OUTCOME_DONE && (failure->code == OUTCOME_DONE || code < failure->code ||
                                 (code == failure->code && index < failure->index)))
        *failure = (struct failure){code, index};
}

#endif
