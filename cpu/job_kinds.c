/* The table of the kinds of job that the CPU does. A new kind is a file and a row here. */
#include "cpu/job_kind.h"
#include "cpu/program/numbering.h"

extern const struct cpu_job_kind cpu_group_kind, cpu_topk_kind, cpu_quantile_kind;

static const struct cpu_job_kind *const kinds[JOB_KIND_END] = {
    [JOB_COPY] = &cpu_transfer_kind,    [JOB_FILL] = &cpu_transfer_kind,
    [JOB_REDUCE] = &cpu_reduction_kind, [JOB_HISTOGRAM] = &cpu_histogram_kind,
    [JOB_SEARCH] = &cpu_search_kind,    [JOB_STORE] = &cpu_store_kind,
    [JOB_TAKE] = &cpu_gather_kind,      [JOB_COMPRESS] = &cpu_gather_kind,
    [JOB_TOPK] = &cpu_topk_kind,        [JOB_QUANTILE] = &cpu_quantile_kind,
    [JOB_GROUP] = &cpu_group_kind,
};

const struct cpu_job_kind *cpu_job_kind_of(const struct job *job)
{
    return kinds[job_running_kind(job)];
}

void strategy_init(struct cpu_strategy *strategy, const struct job *job,
                   const struct kernels *kernels, struct cpu_settings settings)
{
    memset(strategy, 0, offsetof(struct cpu_strategy, numbered_job));
    strategy->job = job;
    strategy->kernels = kernels;
    strategy->settings = settings;
    strategy->group_rows = 1;
    strategy->even_rows = job->rows.extents[0];
    strategy->band_groups = 1;
    strategy->place_length = 1;
    if (job->program)
        strategy_number_places(strategy);
    cpu_job_kind_of(job)->prepare(strategy);
}
