#include "daemon/stream/job_operation.h"

#include <assert.h>

struct job_operation {
    struct operation operation;
    bool had_turn;
    struct work work;
};

static struct free_list spares;

static struct job_operation *job_operation_of(struct operation *operation)
{
    return container_of(operation, struct job_operation, operation);
}

static struct work *operation_work(struct operation *operation)
{
    return &job_operation_of(operation)->work;
}

static int job_operation_prepare(struct operation *operation, const WireRequest *request)
{
    struct work *work = operation_work(operation);
    enum job_kind kind = job_kind_of_request(request);
    assert(kind < JOB_KIND_END);
    operation->statistic = STATISTIC_FIRST_JOB_KIND + kind;
    job_operation_of(operation)->had_turn = false;
    work_init(work, operation->pending.client, operation->stream->device, kind);
    int status = job_kinds[kind].handlers->prepare(work, JOB_MESSAGE(request), &operation->error);
    work_begin_writes(work);
    return status;
}

static void job_operation_on_done(struct run *run)
{
    stream_resume(container_of(run, struct stream, run));
}

/* Sends the jobs that follow to the device, up to the first operation that has to wait. */
static void job_operation_look_ahead(struct operation *first)
{
    struct run *run = &first->stream->run;
    for (const struct work *last; (last = run_last_sent(run));) {
        struct operation *next =
            operation_sound_successor(&container_of(last, struct job_operation, work)->operation);
        if (!next || next->type != &job_operation_type ||
            !run_send_early(run, operation_work(next), operation_is_timed(next)))
            return;
    }
}

static bool job_operation_start(struct operation *operation)
{
    struct run *run = &operation->stream->run;
    job_operation_of(operation)->had_turn = true;
    run->error = &operation->error;
    run->is_timed = operation_is_timed(operation);
    run->is_cancelled = operation->is_cancelled;
    run->done = job_operation_on_done;
    if (run_start(run, operation_work(operation)))
        return true;
    job_operation_look_ahead(operation);
    return false;
}

static void job_operation_cancel(struct operation *operation, bool is_first)
{
    if (is_first)
        run_cancel(&operation->stream->run);
    else
        run_cancel_early(&operation->stream->run, operation_work(operation));
}

static void job_operation_send(void *operation, WireReply *reply)
{
    operation_reply(operation, reply);
}

static void job_operation_finish(struct operation *operation, struct failure *failure)
{
    struct work *work = operation_work(operation);
    struct run *run = &operation->stream->run;
    const struct job_kind_handlers *handlers = work_handlers(work);
    bool succeeded = operation->error.code == 0;
    if (succeeded) {
        operation->started_ns = run->started_ns;
        operation->device_ns = run_outcome(run)->busy_ns;
        operation->warnings = run->warnings;
    }
    if (succeeded && handlers->reply)
        handlers->reply(work, run_outcome(run), &run->values, job_operation_send, operation);
    else
        operation_reply(operation, NULL);
    bool has_started = job_operation_of(operation)->had_turn && run_stopped_halfway(run);
    work_end_writes(work, operation_work_end(operation, has_started), failure);
    work_release(work);
}

const struct operation_type job_operation_type = {
    sizeof(struct job_operation), &spares,
    job_operation_prepare,        job_operation_start,
    job_operation_finish,         job_operation_look_ahead,
    job_operation_cancel};
