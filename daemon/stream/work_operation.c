/* Work as an operation of a stream. */
#include "daemon/stream/stream.h"

#include "compute/summary.h"

static int work_operation_prepare(struct operation *operation, const WireRequest *request)
{
    struct work *work = &operation->work;
    struct error *error = &operation->error;
    int status;
    work_init(work, operation->pending.client, operation->stream->device);
    switch (request->kind_case) {
    case WIRE(REQUEST__KIND_REDUCE):
        status = work_prepare_reduce(work, request->reduce, error);
        break;
    case WIRE(REQUEST__KIND_COPY):
        status = work_prepare_copy(work, request->copy, error);
        break;
    case WIRE(REQUEST__KIND_FILL):
        status = work_prepare_fill(work, request->fill, error);
        break;
    case WIRE(REQUEST__KIND_HISTOGRAM):
        status = work_prepare_histogram(work, request->histogram, error);
        break;
    default:
        status = error_set(error, -EINVAL, "this request takes no stream");
    }
    work_begin_writes(work);
    return status;
}

static void work_operation_on_done(struct run *run)
{
    stream_resume(container_of(run, struct stream, run));
}

static bool work_operation_start(struct operation *operation)
{
    struct run *run = &operation->stream->run;
    run->error = &operation->error;
    run->is_timed = operation_is_timed(operation);
    run->done = work_operation_on_done;
    return run_start(run, &operation->work);
}

static void work_operation_reply_partial(struct operation *operation, const struct outcome *outcome)
{
    const struct job *job = &operation->work.job;
    struct summary summary = {job->reduce.recipe, job->flags & JOB_SKIP_NAN, job->walk.count,
                              outcome->state, outcome->exact};
    uint8_t bytes[PARTIAL_SIZE];
    summary_encode(&summary, bytes);
    WireReply reply = WIRE(REPLY__INIT);
    reply.kind_case = WIRE(REPLY__KIND_PARTIAL);
    reply.partial = (ProtobufCBinaryData){sizeof bytes, bytes};
    operation_reply(operation, &reply);
}

static void work_operation_reply_results(struct operation *operation, struct run *run)
{
    WireResults results = WIRE(RESULTS__INIT);
    results.count = run_outcome(run)->state.count;
    results.n_values = run->value_count;
    results.values = run->values;
    WireReply reply = WIRE(REPLY__INIT);
    reply.kind_case = WIRE(REPLY__KIND_RESULTS);
    reply.results = &results;
    operation_reply(operation, &reply);
}

static void work_operation_finish(struct operation *operation, struct failure *failure)
{
    struct work *work = &operation->work;
    struct run *run = &operation->stream->run;
    bool succeeded = operation->error.code == 0;
    if (succeeded) {
        operation->started_ns = run->started_ns;
        operation->device_ns = run_outcome(run)->busy_ns;
    }
    if (!succeeded || !(work->job.flags & JOB_WHOLE))
        operation_reply(operation, NULL);
    else if (work->is_partial)
        work_operation_reply_partial(operation, run_outcome(run));
    else
        work_operation_reply_results(operation, run);
    work_end_writes(work, failure);
    work_release(work);
}

#define WORK_FUNCTIONS work_operation_prepare, work_operation_start, work_operation_finish

const struct operation_type copy_operation = {STATISTIC_COPY, WORK_FUNCTIONS};
const struct operation_type fill_operation = {STATISTIC_FILL, WORK_FUNCTIONS};
const struct operation_type reduce_operation = {STATISTIC_REDUCE, WORK_FUNCTIONS};
const struct operation_type histogram_operation = {STATISTIC_HISTOGRAM, WORK_FUNCTIONS};
const struct operation_type unknown_operation = {STATISTIC_NONE, WORK_FUNCTIONS};
