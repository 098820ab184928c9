/* Stores what a program computes. A thread reads all of a place before it writes that place. */
#include "base/arithmetic.h"
#include "cuda/program/evaluate.h"

static void store_choose(struct strategy *strategy, const struct tuning *tuning,
                         const struct job *job)
{
    struct traffic traffic = {0};
    traffic_add(&traffic, &job->destination, false);
    strategy->slice_places = program_places_that_fit(tuning, job->program, traffic, false);
}

static void store_issue(struct gpu_job *gpu_job, struct gpu_slice *slice, struct slice_scope *scope)
{
    const struct job *job = gpu_job->job;
    scope->places = lesser(job->walk.count - gpu_job->place, gpu_job->strategy.slice_places);
    struct rectangle rectangle = {0, gpu_job->place, 1, scope->places};
    evaluation_store(slice, job, rectangle,
                     (const struct operand *[PROGRAM_MAX_RESULTS]){&job->destination});
    gpu_job->place += scope->places;
    if (gpu_job->place == job->walk.count)
        gpu_job->pace = PACE_ISSUED;
}

const struct gpu_job_kind gpu_store_kind = {.choose = store_choose, .issue = store_issue};
