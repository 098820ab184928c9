#include "tests/backend/search_cases.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "tests/backend/search_data.h"

enum region {
    REGION_MATRIX,
    REGION_QUERIES,
    REGION_FILTERS,
    REGION_HITS,
    REGION_END
};

/* The job and the pass have the addresses of the mirrors' models, where the reference works. */
struct search_trial {
    struct rig *rig;
    struct random random;
    struct search_data data;
    struct job job;
    struct search_pass pass;
    struct mirror mirrors[REGION_END];
    uint64_t used[REGION_END];
};

static void *allocated(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
}

/* Small numbers are as likely as large ones. */
static uint64_t random_magnitude(struct random *random, uint64_t most)
{
    uint64_t ceiling = UINT64_C(1) << random_between(random, 0, 64 - bits_leading_zeros(most));
    return random_between(random, 1, lesser(ceiling, most));
}

static uint32_t columns_pick(struct random *random, uint64_t size)
{
    static const uint32_t usual[] = {8, 16, 32, 64, 96, 128, 384, 768, 1024, 1025, 3000, 16384};
    uint32_t columns = usual[random_bits(random) % (sizeof usual / sizeof *usual)];
    return random_one_in(random, 2) && columns <= size / 4
               ? columns
               : (uint32_t)random_magnitude(random, 200);
}

/* Takes room for a run, which is mostly dense, and at times spread out or backwards. */
static struct strided run_place(struct search_trial *trial, enum region region, uint64_t count,
                                uint64_t size)
{
    struct random *random = &trial->random;
    uint64_t stride = random_one_in(random, 6) ? 2 * size : size;
    uint64_t start = (uintptr_t)trial->mirrors[region].model + trial->used[region];
    if (random_one_in(random, 3))
        start += size;
    trial->used[region] += (count * stride + size + 7) / 8 * 8;
    if (count > 0 && random_one_in(random, 10))
        return (struct strided){start + (count - 1) * stride, -(int64_t)stride};
    return (struct strided){start, (int64_t)stride};
}

static void region_create(struct search_trial *trial, enum region region, uint64_t size)
{
    mirror_create(&trial->mirrors[region], trial->rig, size, !random_one_in(&trial->random, 3));
}

static struct search_vector matrix_row(const struct job *job, uint64_t row)
{
    const struct operand *matrix = &job->source;
    uint64_t address = matrix->address + row * (uint64_t)matrix->row_strides[0];
    return (struct search_vector){{address, matrix->strides[0]}, matrix->dtype};
}

/* The matrix starts or ends with its mirror, so that reading past it faults in pinned memory. */
static void matrix_make(struct search_trial *trial, uint64_t rows, uint64_t columns)
{
    struct random *random = &trial->random;
    uint32_t dtype = search_dtype_pick(random);
    uint64_t size = dtype_size(dtype), column_stride = size, row_stride = columns * size;
    uint64_t layout = random_between(random, 0, 11);
    if (layout <= 1)
        row_stride += random_between(random, 1, 20) * size;
    else if (layout == 2)
        column_stride *= 2, row_stride *= 2;
    else if (layout == 3)
        column_stride *= rows, row_stride = size;
    uint64_t span = (rows - 1) * row_stride + (columns - 1) * column_stride + size;
    region_create(trial, REGION_MATRIX, span);
    const struct mirror *mirror = &trial->mirrors[REGION_MATRIX];
    struct operand *matrix = &trial->job.source;
    *matrix = (struct operand){.address = (uintptr_t)mirror->model,
                               .strides = {(int64_t)column_stride},
                               .row_strides = {(int64_t)row_stride},
                               .dtype = dtype};
    if (random_one_in(random, 2))
        matrix->address += mirror->size - span;
    if (layout == 4) {
        matrix->address += (rows - 1) * row_stride;
        matrix->row_strides[0] = -matrix->row_strides[0];
    } else if (layout == 5) {
        matrix->address += (columns - 1) * column_stride;
        matrix->strides[0] = -matrix->strides[0];
    }
    trial->job.rows = (struct shape){rows, {rows, 1, 1, 1}, 1};
    trial->job.walk = (struct shape){columns, {columns, 1, 1, 1}, 1};
    for (uint64_t row = 0; row < rows; row++)
        search_data_write(&trial->data, random, matrix_row(&trial->job, row), (int64_t)row);
}

static void filter_make(struct search_trial *trial, struct search_query *query)
{
    static const uint64_t percents[] = {0, 5, 5, 50, 95};
    struct random *random = &trial->random;
    uint64_t percent = percents[random_bits(random) % 5], run = random_one_in(random, 3) ? 70 : 1;
    bool selects = false;
    query->filter = run_place(trial, REGION_FILTERS, query->row_count, 1);
    for (uint64_t row = 0; row < query->row_count; row++) {
        if (row % run == 0)
            selects = random_bits(random) % 100 < percent;
        element_write(strided_address(query->filter, row), 1,
                      selects ? random_between(random, 1, 255) : 0);
    }
}

static int hit_compare(const void *a, const void *b)
{
    const struct hit *left = a, *right = b;
    return hit_precedes(*right, *left) - hit_precedes(*left, *right);
}

void search_reference(const struct job *job, const struct search_query *query)
{
    uint32_t columns = (uint32_t)job->walk.count;
    struct search_vector vector = {query->elements, query->dtype};
    double norm = search_norm(vector, columns);
    struct hit *hits = allocated((query->row_count + query->k) * sizeof *hits);
    size_t count = 0;
    for (; count < query->k; count++)
        hits[count] = query->resumes ? hit_read(query, (uint32_t)count) : hit_missing();
    for (uint64_t row = 0; row < query->row_count; row++) {
        if (query->filter.address && !element_read(strided_address(query->filter, row), 1))
            continue;
        double score = search_score(query->metric, matrix_row(job, row), vector, norm, columns);
        if (!isnan(score))
            hits[count++] =
                (struct hit){search_rank(query->metric, score), row + (uint64_t)query->row_offset};
    }
    qsort(hits, count, sizeof *hits, hit_compare);
    for (uint32_t i = 0; i < query->k; i++)
        hit_write(query, i, hits[i]);
    free(hits);
}

/* The earlier hits come from some of the same rows, so they tie with this pass's. */
static void query_resume(struct search_trial *trial, struct search_query *query)
{
    struct search_query earlier = *query;
    earlier.row_count = random_between(&trial->random, 0, query->row_count);
    search_reference(&trial->job, &earlier);
    query->row_offset += (int64_t)earlier.row_count;
    query->resumes = true;
}

static void query_make(struct search_trial *trial, uint32_t index, uint32_t k, bool is_filtered)
{
    struct random *random = &trial->random;
    struct search_query *query = &trial->pass.queries[index];
    uint64_t rows = trial->job.rows.count;
    query->dtype = random_one_in(random, 2) ? trial->job.source.dtype : search_dtype_pick(random);
    query->metric = (uint32_t)(random_bits(random) % METRIC_END);
    query->k = k;
    query->row_count = random_one_in(random, 6) ? random_between(random, 0, rows) : rows;
    query->row_offset = random_one_in(random, 4) ? INT64_C(1) << 40 : 0;
    query->elements =
        run_place(trial, REGION_QUERIES, trial->data.columns, dtype_size(query->dtype));
    query->scores = run_place(trial, REGION_HITS, k, 8);
    query->rows = run_place(trial, REGION_HITS, k, 8);
    struct search_vector vector = {query->elements, query->dtype};
    search_data_write(&trial->data, random, vector, -1);
    if (is_filtered)
        filter_make(trial, query);
    if (random_one_in(random, 8))
        query_resume(trial, query);
    if (trial->data.kind == DATA_SPECIAL && dtype_is_float(query->dtype) &&
        random_one_in(random, 4)) {
        search_element_write(vector, (uint32_t)(random_bits(random) % trial->data.columns),
                             random_one_in(random, 2) ? NAN : -INFINITY);
        trial->pass.is_not_finite[index] = true;
    }
}

static void trial_make(struct search_trial *trial, uint64_t size)
{
    struct random *random = &trial->random;
    uint64_t columns = trial->data.columns = columns_pick(random, size);
    uint64_t most = greater(lesser(size / columns / 4, PASS_MAX_QUERIES), 1);
    uint64_t count = random_one_in(random, 10) ? most : random_magnitude(random, most);
    uint64_t rows = greater(size / count / greater(columns, 16), 1);
    rows = random_between(random, random_one_in(random, 8) ? 1 : (rows + 1) / 2, rows);
    trial->data.seed = random_bits(random);
    matrix_make(trial, rows, columns);

    uint64_t most_k = random_one_in(random, 4) ? lesser(2 * rows, PASS_MAX_HITS / count) : 16;
    region_create(trial, REGION_QUERIES, count * (columns + 1) * 16);
    region_create(trial, REGION_FILTERS, count * (2 * rows + 16));
    region_create(trial, REGION_HITS, count * (most_k + 1) * 32);
    uint64_t filtered_thirds = random_one_in(random, 2) ? 0 : random_between(random, 1, 3);
    trial->pass.query_count = (uint32_t)count;
    for (uint32_t i = 0; i < count; i++)
        query_make(trial, i, (uint32_t)random_between(random, 1, most_k),
                   random_bits(random) % 3 < filtered_thirds);
}

static uint64_t twin_address(const struct mirror *mirror, uint64_t model_address)
{
    uint64_t base = mirror->device_address ? mirror->device_address : mirror->host_address;
    return model_address ? model_address - (uintptr_t)mirror->model + base : 0;
}

/* The scratch memory starts with a pattern in it, and has a guard behind it. */
static bool job_runs(struct rig *rig, struct job *job)
{
    uint64_t size = rig->ops->scratch_bytes(rig->backend, rig->device, job, &rig->knobs);
    struct mirror scratch;
    mirror_create(&scratch, rig, size + 64, true);
    mirror_upload(&scratch, rig);
    job->scratch = size ? scratch.device_address : 0;
    struct ticket ticket;
    rig_prepare(rig, &ticket, job, 1);
    rig_submit(rig, &ticket);
    rig_wait(rig, &ticket);
    mirror_download(&scratch, rig);
    bool is_within = memcmp(scratch.host + size, scratch.model + size, scratch.size - size) == 0;
    mirror_destroy(&scratch, rig);
    if (is_within && size <= UINT64_C(64) << 20 && ticket.submission.outcome.code == OUTCOME_DONE)
        return true;
    fprintf(stderr, "outcome %u, with %" PRIu64 " bytes of scratch memory%s\n",
            ticket.submission.outcome.code, size, is_within ? "" : ", which it overran");
    return false;
}

static bool twin_runs(struct search_trial *trial, struct search_pass *pass)
{
    const struct mirror *mirrors = trial->mirrors, *matrix = &mirrors[REGION_MATRIX];
    struct job job = trial->job;
    job.kind = JOB_SEARCH;
    job.search = pass;
    job.source.address = twin_address(matrix, job.source.address);
    if (!matrix->device_address)
        job.source.host = job.source.address - matrix->host_address + (uintptr_t)matrix->host;
    pass->query_count = trial->pass.query_count;
    for (uint32_t i = 0; i < pass->query_count; i++) {
        struct search_query *query = &pass->queries[i];
        *query = trial->pass.queries[i];
        query->elements.address = twin_address(&mirrors[REGION_QUERIES], query->elements.address);
        query->filter.address = twin_address(&mirrors[REGION_FILTERS], query->filter.address);
        query->scores.address = twin_address(&mirrors[REGION_HITS], query->scores.address);
        query->rows.address = twin_address(&mirrors[REGION_HITS], query->rows.address);
    }
    for (size_t i = 0; i < REGION_END; i++)
        mirror_upload(&mirrors[i], trial->rig);
    bool has_run = job_runs(trial->rig, &job);
    for (size_t i = 0; i < REGION_END; i++)
        mirror_download(&mirrors[i], trial->rig);
    return has_run;
}

/* Compares one query's hits. Those of a query that is not finite are copied to the model. */
static bool query_matches(struct search_trial *trial, uint32_t index)
{
    const struct search_query *query = &trial->pass.queries[index];
    const struct mirror *hits = &trial->mirrors[REGION_HITS];
    uint64_t to_twin = (uintptr_t)hits->host - (uintptr_t)hits->model;
    if (!trial->pass.is_not_finite[index])
        search_reference(&trial->job, query);
    for (uint32_t i = 0; i < query->k; i++) {
        uint64_t score_at = strided_address(query->scores, i);
        uint64_t row_at = strided_address(query->rows, i);
        uint64_t score = element_read(score_at + to_twin, 8),
                 row = element_read(row_at + to_twin, 8);
        if (trial->pass.is_not_finite[index]) {
            element_write(score_at, 8, score);
            element_write(row_at, 8, row);
        } else if (score != element_read(score_at, 8) || row != element_read(row_at, 8)) {
            fprintf(stderr,
                    "query %u (%s, metric %u, k %u%s%s), hit %u: row %" PRId64
                    " with %a, not row %" PRId64 " with %a\n",
                    index, dtype_name(query->dtype), query->metric, query->k,
                    query->filter.address ? ", filtered" : "", query->resumes ? ", resumed" : "", i,
                    (int64_t)row, double_from_bits(score), (int64_t)element_read(row_at, 8),
                    double_from_bits(element_read(score_at, 8)));
            return false;
        }
    }
    return true;
}

static bool trial_passes(struct search_trial *trial)
{
    struct search_pass *pass = allocated(sizeof *pass);
    bool is_right = twin_runs(trial, pass);
    for (uint32_t i = 0; is_right && i < pass->query_count; i++) {
        is_right = pass->is_not_finite[i] == trial->pass.is_not_finite[i];
        if (!is_right)
            fprintf(stderr, "is_not_finite is wrong for query %u\n", i);
        is_right = is_right && query_matches(trial, i);
    }
    free(pass);
    for (const struct mirror *one = trial->mirrors; is_right && one < trial->mirrors + REGION_END;
         one++) {
        is_right = memcmp(one->model, one->host, one->size) == 0;
        if (!is_right)
            fprintf(stderr, "a stray write in region %td\n", one - trial->mirrors);
    }
    return is_right;
}

static bool seed_passes(struct rig *rig, uint64_t seed, uint64_t size)
{
    struct search_trial *trial = allocated(sizeof *trial);
    trial->rig = rig;
    trial->random.state = seed;
    trial->data.kind = (uint32_t)(seed % DATA_END);
    trial_make(trial, size);
    bool is_right = trial_passes(trial);
    const struct job *job = &trial->job;
    if (!is_right)
        fprintf(stderr,
                "%s data, %" PRIu64 " x %" PRIu64 " %s with strides %" PRId64 " and %" PRId64
                ", %u queries\nto repeat at size %" PRIu64 ": SEARCH_SEED=%" PRIu64 "\n",
                search_data_name(trial->data.kind), job->rows.count, job->walk.count,
                dtype_name(job->source.dtype), job->source.row_strides[0], job->source.strides[0],
                trial->pass.query_count, size, seed);
    for (size_t i = 0; i < REGION_END; i++)
        mirror_destroy(&trial->mirrors[i], rig);
    free(trial);
    return is_right;
}

bool search_cases_run(struct rig *rig, unsigned rounds, uint64_t size)
{
    const char *chosen = getenv("SEARCH_SEED");
    if (chosen)
        return seed_passes(rig, strtoull(chosen, NULL, 10), size);
    for (uint64_t i = 0; i < (uint64_t)rounds * DATA_END; i++)
        if (!seed_passes(rig, size + i, size))
            return false;
    return true;
}
