#include "tests/cuda/search_problem.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "tests/backend/search_cases.h"
#include "tests/backend/search_data.h"
#include "tests/cuda/launches.h"

/* Offsets in the one buffer, which starts with the matrix. */
struct regions {
    uint64_t queries, filter, hits, end;
};

static struct regions regions_lay_out(const struct search_problem *problem)
{
    struct regions regions;
    regions.queries =
        ((uint64_t)problem->rows * problem->columns * dtype_size(problem->dtype) | 7) + 1;
    regions.hits = regions.queries + (uint64_t)problem->queries * problem->columns * sizeof(double);
    regions.filter = regions.hits + (uint64_t)problem->queries * problem->k * sizeof(struct hit);
    regions.end = regions.filter + problem->rows;
    return regions;
}

static void job_describe(struct job *job, const struct search_problem *problem, uint64_t base)
{
    struct regions regions = regions_lay_out(problem);
    int64_t size = dtype_size(problem->dtype);
    job->rows = (struct shape){problem->rows, {problem->rows, 1, 1, 1}, 1};
    job->walk = (struct shape){problem->columns, {problem->columns, 1, 1, 1}, 1};
    job->source = (struct operand){base, 0, {size}, {size * problem->columns}, problem->dtype};
    job->search->query_count = problem->queries;
    for (uint64_t i = 0; i < problem->queries; i++) {
        uint64_t hits = base + regions.hits + i * problem->k * sizeof(struct hit);
        job->search->queries[i] = (struct search_query){
            .elements = {base + regions.queries + i * problem->columns * sizeof(double), 8},
            .filter = {problem->selects_one_in ? base + regions.filter : 0, 1},
            .scores = {hits, sizeof(struct hit)},
            .rows = {hits + sizeof(double), sizeof(struct hit)},
            .row_count = problem->rows,
            .dtype = DTYPE_FLOAT64,
            .metric = problem->metric,
            .k = problem->k};
    }
}

static void vector_fill(struct search_vector vector, uint32_t columns, struct random *random,
                        uint64_t least)
{
    for (uint32_t column = 0; column < columns; column++)
        search_element_write(vector, column, (double)random_between(random, least, least + 60));
}

static void data_fill(const struct job *job, const struct search_problem *problem)
{
    const struct operand *matrix = &job->source;
    struct random random = {1};
    for (uint64_t row = 0; row < problem->rows; row++) {
        if (problem->has_equal_rows)
            random.state = 1;
        struct strided elements = {matrix->address + row * (uint64_t)matrix->row_strides[0],
                                   matrix->strides[0]};
        vector_fill((struct search_vector){elements, matrix->dtype}, problem->columns, &random,
                    problem->improves_at && row >= problem->improves_at ? 64 : 0);
        if (problem->selects_one_in)
            element_write(job->search->queries[0].filter.address + row, 1,
                          row % problem->selects_one_in == 0);
    }
    for (uint32_t i = 0; i < problem->queries; i++) {
        struct search_vector query = {job->search->queries[i].elements, DTYPE_FLOAT64};
        vector_fill(query, problem->columns, &random, 0);
        if (problem->has_zero_queries)
            memset((void *)query.elements.address, 0, problem->columns * sizeof(double));
    }
}

long search_problem_run(struct rig *rig, struct search_problem problem)
{
    static struct search_pass pass;
    struct job job = {.kind = JOB_SEARCH, .search = &pass};
    struct mirror data, scratch;
    mirror_create(&data, rig, regions_lay_out(&problem).end, true);
    job_describe(&job, &problem, (uintptr_t)data.model);
    data_fill(&job, &problem);
    mirror_upload(&data, rig);
    for (uint32_t i = 0; i < problem.queries; i++)
        search_reference(&job, &pass.queries[i]);

    job_describe(&job, &problem, data.device_address);
    mirror_create(&scratch, rig,
                  rig->ops->scratch_bytes(rig->backend, rig->device, &job, &rig->knobs), true);
    job.scratch = scratch.device_address;
    struct ticket ticket;
    rig_prepare(rig, &ticket, &job, 1);
    long mark = launches_mark();
    rig_submit(rig, &ticket);
    rig_wait(rig, &ticket);
    assert_int_equal(ticket.submission.outcome.code, OUTCOME_DONE);
    mirror_download(&data, rig);
    assert_true(memcmp(data.host, data.model, data.size) == 0);
    mirror_destroy(&scratch, rig);
    mirror_destroy(&data, rig);
    return mark;
}
