#include "daemon/run/search_run.h"

#include <stdlib.h>

#include "base/arithmetic.h"
#include "daemon/run/search_queue.h"
#include "daemon/session/client.h"

/* A filter's scratch memory has a byte for each of this many rows. */
#define FILTER_BLOCK_ROWS (UINT64_C(1) << 22)

struct computed_filter {
    struct search_run *searching;
    struct slab_request request;
    struct hold *bytes;
    struct run run;
    struct work store;
    struct program program;
};

struct search_run {
    struct run *run;
    void (*done)(struct run *run);
    uint64_t first_row, row_count; /* of the present block */
    struct pass_member member;
    struct computed_filter filter[]; /* one if the work has a program */
};

static const struct search *search_run_search(const struct search_run *searching)
{
    return searching->run->work->details;
}

static struct submission *search_run_submission(const struct search_run *searching)
{
    return &searching->run->device_job.submission;
}

static void search_run_end(struct search_run *searching, enum outcome_code code)
{
    struct run *run = searching->run;
    void (*done)(struct run * run) = searching->done;
    search_run_submission(searching)->outcome.code = code;
    if (run->work->program)
        hold_release(searching->filter->bytes);
    free(searching);
    run->searching = NULL;
    done(run);
}

static void filter_store_block(struct search_run *searching);

static void search_run_on_block_over(struct call *call)
{
    struct search_run *searching = container_of(call, struct search_run, member.when_over);
    const struct pass_member *member = &searching->member;
    search_run_submission(searching)->has_started |= member->has_started;
    search_run_submission(searching)->outcome.busy_ns += member->busy_ns;
    searching->first_row += searching->row_count;
    if (member->error->code < 0 || member->finished < member->search.query_count)
        search_run_end(searching, OUTCOME_CANCELLED);
    else if (searching->first_row == search_run_search(searching)->first.row_count)
        search_run_end(searching, OUTCOME_DONE);
    else
        filter_store_block(searching);
}

/* Starts the passes over the present block or, if the run is cancelled or has failed, its end. */
static void search_run_search_block(struct search_run *searching)
{
    const struct run *run = searching->run;
    struct pass_member *member = &searching->member;
    *member = (struct pass_member){*search_run_search(searching), run->client, run->work->device,
                                   run->error, run->is_timed};
    call_init(&member->when_over, search_run_on_block_over);
    if (run->is_cancelled || run->error->code < 0) {
        line_join(&run->client->user->line, &member->when_over);
        return;
    }
    struct search *block = &member->search;
    uint64_t skipped = searching->first_row * (uint64_t)block->matrix.row_stride;
    block->matrix.address += skipped;
    block->matrix.host += block->matrix.host ? skipped : 0;
    block->first.row_count = searching->row_count;
    block->first.row_offset += (int64_t)searching->first_row;
    block->first.resumes = searching->first_row > 0;
    if (run->work->program)
        block->first.filter = (struct strided){searching->filter->store.job.destination.address, 1};
    search_queue_join(member);
}

/* ---- Filters that are expressions ---- */

static void filter_on_stored(struct run *run)
{
    struct search_run *searching = container_of(run, struct computed_filter, run)->searching;
    struct outcome *outcome = &search_run_submission(searching)->outcome;
    outcome->warnings |= run->warnings;
    outcome->busy_ns += run_outcome(run)->busy_ns;
    /* Only the passes can tell whether a cancelled search has written anything. */
    if (run->error->code == -ECANCELED) {
        run->error->code = 0;
        searching->run->is_cancelled = true;
    }
    search_run_search_block(searching);
}

static void filter_store_block(struct search_run *searching)
{
    const struct search *search = search_run_search(searching);
    const struct program *program = searching->run->work->program;
    struct computed_filter *filter = searching->filter;
    uint64_t count = lesser(search->first.row_count - searching->first_row, FILTER_BLOCK_ROWS);
    searching->row_count = count;
    filter->program = *program;
    for (uint32_t i = 0; i < program->input_count; i++) {
        struct operand *input = &filter->program.inputs[i];
        uint64_t skipped = searching->first_row * (uint64_t)input->strides[0];
        input->address += skipped;
        input->host += input->host ? skipped : 0;
    }
    filter->store.job.walk = (struct shape){count, {count, 1, 1, 1}, 1};
    filter->store.bytes = count * (program->input_bytes + 1);
    if (run_start(&filter->run, &filter->store))
        filter_on_stored(&filter->run);
}

static void filter_on_bytes(struct slab_request *request, int status)
{
    struct computed_filter *filter = container_of(request, struct computed_filter, request);
    if (status < 0) {
        error_prefix(request->error, "scratch memory");
        search_run_search_block(filter->searching);
        return;
    }
    filter->store.job.destination.address = slab_portion_address(&filter->bytes->block->portion);
    filter_store_block(filter->searching);
}

/* The store borrows the buffers of the search's work, which outlasts it. */
static void filter_start(struct search_run *searching)
{
    const struct run *run = searching->run;
    struct computed_filter *filter = searching->filter;
    struct work *store = &filter->store;
    filter->searching = searching;
    filter->run.client = run->client;
    filter->run.error = run->error;
    filter->run.is_timed = run->is_timed;
    filter->run.done = filter_on_stored;
    work_init(store, run->client, run->work->device, JOB_STORE);
    store->may_run_inline = run->work->may_run_inline;
    store->job.program = store->program = &filter->program;
    store->job.source.dtype = store->job.destination.dtype =
        search_run_search(searching)->filter_dtype;
    store->job.destination.strides[0] = 1;
    filter->request = (struct slab_request){.size = lesser(searching->row_count, FILTER_BLOCK_ROWS),
                                            .error = run->error,
                                            .done = filter_on_bytes};
    int status = block_new(store->device, run->client->user, &filter->request, &filter->bytes);
    if (status <= 0)
        filter_on_bytes(&filter->request, status);
}

bool search_run_start(struct run *run, void (*done)(struct run *run))
{
    size_t filter_size = run->work->program ? sizeof(struct computed_filter) : 0;
    struct search_run *searching = run->searching = calloc(1, sizeof *searching + filter_size);
    if (!searching)
        return false;
    searching->run = run;
    searching->done = done;
    searching->row_count = search_run_search(searching)->first.row_count;
    search_run_submission(searching)->outcome.warnings = 0;
    if (run->work->program && searching->row_count > 0)
        filter_start(searching);
    else
        search_run_search_block(searching);
    return true;
}

void search_run_cancel(struct search_run *searching)
{
    search_queue_cancel(&searching->member);
    if (searching->run->work->program)
        run_cancel(&searching->filter->run);
}
