#include "daemon/run/pass.h"

#include <inttypes.h>

#include "base/arithmetic.h"
#include "daemon/device/block.h"
#include "daemon/runtime/shortage.h"
#include "daemon/session/client.h"

/*
 * A pass with several members takes its turns as a client of its own, so that it is not stopped
 * when one of them leaves. One with several users is a user of its own too, because any one of them
 * may have spread its share over much other work. No real user or client has these numbers.
 */
#define SHARED_USER UINT32_MAX
#define SHARED_CLIENT (UINT64_C(1) << 62)

/* Bucket i counts the passes of up to 2^i queries that no earlier bucket does. */
#define SIZE_BUCKETS 8
_Static_assert(1 << (SIZE_BUCKETS - 1) == PASS_MAX_QUERIES, "the last bucket has the largest pass");

static struct {
    json_int_t queries, passes, shared_passes, sizes[SIZE_BUCKETS];
} totals;

json_t *passes_to_json(void)
{
    json_t *buckets = json_array();
    json_int_t count = 0;
    for (int i = 0; i < SIZE_BUCKETS; i++) {
        count += totals.sizes[i];
        if (json_array_append_new(buckets,
                                  json_pack("{si sI}", "le_queries", 1 << i, "count", count)) < 0) {
            json_decref(buckets);
            return NULL;
        }
    }
    return json_pack("{sI sI sI so}", "queries", totals.queries, "passes", totals.passes,
                     "shared_passes", totals.shared_passes, "batch_sizes", buckets);
}

static struct pass_member *pass_payer(const struct pass *pass)
{
    return pass_member_of(pass->members.next);
}

static bool pass_is_shared(const struct pass *pass)
{
    return pass->members.next != pass->members.previous;
}

static void pass_count(const struct pass *pass)
{
    const struct job *job = &pass->job;
    uint32_t size = pass->queries.query_count, bucket = 0;
    while (size > 1u << bucket)
        bucket++;
    totals.queries += size;
    totals.passes++;
    totals.shared_passes += pass_is_shared(pass);
    totals.sizes[bucket]++;
    pass->device_job.device->bytes_processed +=
        job->rows.count * job->walk.count * dtype_size(job->source.dtype);
}

static void pass_end(struct pass *pass)
{
    hold_release(pass->scratch);
    pass->done(pass);
}

static void member_finish_queries(struct pass_member *member, const bool *is_not_finite)
{
    for (uint32_t i = 0; i < member->taken && member->error->code == 0; i++)
        if (is_not_finite[i])
            error_format(member->error, -EINVAL,
                         "query %" PRIu64 " is not finite: it has a NaN or an infinity",
                         member->finished + i);
    member->finished += member->taken;
}

static void pass_on_returned(struct device_job *device_job)
{
    struct pass *pass = container_of(device_job, struct pass, device_job);
    const struct submission *submission = &device_job->submission;
    const bool *is_not_finite = pass->queries.is_not_finite;
    list_for_each(link, &pass->members) {
        struct pass_member *member = pass_member_of(link);
        member->has_started |= submission->has_started;
        member->busy_ns += member->is_timed ? submission->outcome.busy_ns : 0;
        if (submission->outcome.code == OUTCOME_DONE)
            member_finish_queries(member, is_not_finite);
        else if (submission->outcome.code == OUTCOME_CANCELLED && pass->is_recalled)
            pass->error.code = -ECANCELED;
        else if (submission->outcome.code == OUTCOME_CANCELLED)
            member->is_cancelled = true;
        else
            error_no_memory(member->error);
        is_not_finite += member->taken;
    }
    if (submission->outcome.code == OUTCOME_DONE)
        pass_count(pass);
    pass_end(pass);
}

/* Company must not make a search fail, so a payer who cannot afford this pass tries a smaller one.
 */
static void pass_go_without_scratch(struct pass *pass)
{
    struct pass_member *payer = pass_payer(pass);
    if (pass->queries.query_count == 1) {
        *payer->error = pass->error;
        error_prefix(payer->error, "scratch memory");
    }
    while (pass->queries.query_count > 1 &&
           (uint32_t)PASS_MAX_QUERIES >> payer->halvings >= pass->queries.query_count)
        payer->halvings++;
    pass_end(pass);
}

static void pass_on_scratch(struct slab_request *request, int status)
{
    struct pass *pass = container_of(request, struct pass, scratch_request);
    if (status < 0) {
        pass_go_without_scratch(pass);
        return;
    }
    pass->job.scratch = pass->scratch ? slab_portion_address(&pass->scratch->block->portion) : 0;
    device_submit(&pass->device_job, pass_payer(pass)->client->user);
}

static struct search_query search_query_at(const struct search *search, uint64_t index)
{
    struct search_query query = search->first;
    query.elements.address += index * (uint64_t)search->elements_stride;
    query.filter.address += index * (uint64_t)search->filter_stride;
    query.scores.address += index * (uint64_t)search->scores_stride;
    query.rows.address += index * (uint64_t)search->rows_stride;
    return query;
}

static void pass_describe_job(struct pass *pass)
{
    struct job *job = &pass->job;
    uint64_t rows = 1;
    list_for_each(link, &pass->members) {
        const struct pass_member *member = pass_member_of(link);
        for (uint32_t i = 0; i < member->taken; i++)
            pass->queries.queries[pass->queries.query_count++] =
                search_query_at(&member->search, member->finished + i);
        rows = greater(rows, member->search.first.row_count);
        job->flags |= member->is_timed ? JOB_TIMED : 0;
    }
    const struct search_matrix *matrix = &pass_payer(pass)->search.matrix;
    job->kind = JOB_SEARCH;
    job->search = &pass->queries;
    job->rows = (struct shape){rows, {rows, 1, 1, 1}, 1};
    job->walk = (struct shape){matrix->columns, {matrix->columns, 1, 1, 1}, 1};
    job->source = (struct operand){matrix->address,
                                   matrix->host,
                                   {matrix->column_stride},
                                   {matrix->row_stride},
                                   matrix->dtype};
}

static void pass_describe_submission(struct pass *pass)
{
    const struct pass_member *payer = pass_payer(pass);
    struct submission *submission = &pass->device_job.submission;
    submission->device = payer->device->local_index;
    submission->job = &pass->job;
    submission->knobs = payer->device->knobs;
    submission->user = payer->client->user->uid;
    list_for_each(link, &pass->members)
        if (pass_member_of(link)->client->user != payer->client->user)
            submission->user = SHARED_USER;
    submission->client =
        pass_is_shared(pass) ? SHARED_CLIENT | submission->user : payer->client->id;
    pass->device_job.device = payer->device;
    pass->device_job.done = pass_on_returned;
}

void pass_start(struct pass *pass)
{
    pass_describe_job(pass);
    pass_describe_submission(pass);
    struct device *device = pass->device_job.device;
    uint64_t size = device->ops->scratch_bytes(device->backend, device->local_index, &pass->job,
                                               &device->knobs);
    struct slab_request *request = &pass->scratch_request;
    *request = (struct slab_request){.size = size, .error = &pass->error, .done = pass_on_scratch};
    int status =
        size > 0 ? block_new(device, pass_payer(pass)->client->user, request, &pass->scratch) : 0;
    if (status <= 0)
        pass_on_scratch(request, status);
}

void pass_recall(struct pass *pass)
{
    pass->is_recalled = true;
    atomic_store(&pass->device_job.submission.is_cancelled, true);
}

void pass_check_cancelled(struct pass *pass)
{
    list_for_each(link, &pass->members)
        if (!pass_member_of(link)->is_cancelled)
            return;
    atomic_store(&pass->device_job.submission.is_cancelled, true);
}
