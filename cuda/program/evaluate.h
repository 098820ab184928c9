/* Runs a job's program over part of its rows and places. */
#ifndef CUDA_PROGRAM_EVALUATE_H
#define CUDA_PROGRAM_EVALUATE_H

#include "cuda/gpu_job.h"

struct rectangle {
    uint64_t first_row, first_place;
    uint32_t rows, places;
    bool columns;   /* Neighbouring threads take adjacent rows, and not adjacent places. */
    uint64_t spans; /* the address of one for each row, which its places count from; or 0 */
};

/*
 * How many places of the program fit a slice. `traffic` is that of storing its results. With
 * `columns`, neighbouring threads take adjacent rows.
 */
uint64_t program_places_that_fit(const struct tuning *tuning, const struct program *program,
                                 struct traffic traffic, bool columns);

/* Whether evaluation_accumulate() can serve a job that has a program. */
bool job_can_fuse(const struct job *job);

/* Stores each result that is present. Only inputs are offset by the start of a span. */
void evaluation_store(struct gpu_slice *slice, const struct job *job, struct rectangle rectangle,
                      const struct operand *const results[PROGRAM_MAX_RESULTS]);

/* Writes a state for each tile of the launch's rows and places to `launch->states`. */
void evaluation_accumulate(struct gpu_slice *slice, const struct job *job,
                           const struct launch *launch);

#endif
