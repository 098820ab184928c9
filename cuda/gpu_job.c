#include "cuda/gpu_job.h"

#include <stdlib.h>

#include "cuda/slice.h"

#define MAX_KEPT_BYTES 16384

void gpu_job_stop(struct gpu_job *gpu_job, enum outcome_code code, uint64_t index)
{
    gpu_job->outcome->code = code;
    gpu_job->outcome->index = index;
    gpu_job->pace = PACE_ISSUED;
}

bool gpu_job_is_certain(const struct gpu_job *gpu_job)
{
    return gpu_job->pace == PACE_ISSUED && gpu_job->unread_reports == 0 &&
           gpu_job->outcome->code == OUTCOME_DONE;
}

bool gpu_job_reserve(struct gpu_job *gpu_job, struct reused_memory *reused, size_t size)
{
    if (reused->size >= size)
        return true;
    free(reused->memory);
    reused->memory = malloc(size);
    reused->size = reused->memory ? size : 0;
    if (!reused->memory)
        gpu_job_stop(gpu_job, OUTCOME_NO_MEMORY, 0);
    return reused->memory;
}

static void reused_memory_trim(struct reused_memory *reused, size_t most)
{
    if (reused->size > most) {
        free(reused->memory);
        *reused = (struct reused_memory){0};
    }
}

void gpu_job_end(struct gpu_job *gpu_job, bool keep_small)
{
    reused_memory_trim(&gpu_job->spans, keep_small ? MAX_KEPT_BYTES : 0);
    reused_memory_trim(&gpu_job->carries, keep_small ? MAX_KEPT_BYTES : 0);
}

void report_request(struct gpu_slice *slice, struct slice_scope *scope, struct launch *launch)
{
    scope->reports = true;
    launch->report = scratch_address(slice, report);
    slice_fill(slice, launch->report, 0, sizeof(struct report));
}
