#include "daemon/run/run.h"

#include <inttypes.h>

#include "base/clock.h"
#include "compute/summary.h"
#include "daemon/session/client.h"

/* A histogram's one destination. */
static struct buffer *run_accumulator(const struct run *run)
{
    return run->work->job.flags & JOB_ACCUMULATE ? run->work->buffers[0] : NULL;
}

static void outcome_explain(const struct outcome *outcome, const struct job *job,
                            struct error *error)
{
    switch (outcome->code) {
    case OUTCOME_BAD_SEGMENT:
        error_format(error, -EINVAL,
                     "segment %" PRIu64 " is bad: offsets must not decrease, and lie from 0 to the "
                     "source's length, %" PRIu64,
                     outcome->index, job->walk.count);
        break;
    case OUTCOME_BAD_EDGES:
        error_format(error, -EINVAL, "the edges of bin %" PRIu64 " decrease or are NaN",
                     outcome->index);
        break;
    case OUTCOME_OVERFLOW:
        error_format(error, -EOVERFLOW, "the sum of %s %" PRIu64 " does not fit %s",
                     job->offsets.dtype ? "segment" : "row", outcome->index,
                     dtype_name(dtype_wide(job->reduce.recipe.dtype)));
        break;
    case OUTCOME_NO_MEMORY:
        error_no_memory(error);
        break;
    default:
        error_format(error, -ECANCELED, "cancelled, because the client has left");
    }
}

static void run_read_outcome(struct run *run)
{
    const struct work *work = run->work;
    const struct outcome *outcome = run_outcome(run);
    if (outcome->code != OUTCOME_DONE) {
        outcome_explain(outcome, &work->job, run->error);
        return;
    }
    work->device->jobs++;
    work->device->bytes_processed += work->bytes;
    if (work->job.flags & JOB_WHOLE && !work->is_partial) {
        int count = summary_finish(&work->job.reduce.recipe, &outcome->state, &outcome->exact,
                                   run->values, run->error);
        run->value_count = count < 0 ? 0 : (size_t)count;
    }
}

/* Gives back what it held. Always true, for "finished". */
static bool run_end(struct run *run)
{
    hold_release(run->scratch);
    run->scratch = NULL;
    struct buffer *accumulator = run_accumulator(run);
    struct list *next = accumulator ? list_pop(&accumulator->accumulators) : NULL;
    if (next)
        loop_soon(container_of(next, struct call, link));
    else if (accumulator)
        accumulator->is_accumulating = false;
    return true;
}

static void run_on_returned(struct device_job *device_job)
{
    struct run *run = container_of(device_job, struct run, device_job);
    run_read_outcome(run);
    run_end(run);
    run->done(run);
}

static bool run_try_inline(struct run *run)
{
    const struct device *device = run->work->device;
    return device->ops->run_inline && run->work->may_run_inline &&
           client_take_turn_allowance(run->client, 1) &&
           device->ops->run_inline(device->backend, &run->device_job.submission);
}

static bool run_submit(struct run *run)
{
    const struct work *work = run->work;
    struct submission *submission = &run->device_job.submission;
    submission->device = work->device->local_index;
    submission->user = run->client->user->uid;
    submission->client = run->client->id;
    submission->job = &work->job;
    if (run->scratch || run->is_timed) {
        run->job = work->job;
        run->job.scratch = run->scratch ? slab_piece_address(&run->scratch->block->piece) : 0;
        run->job.flags |= run->is_timed ? JOB_TIMED : 0;
        run->started_ns = clock_now_ns();
        submission->job = &run->job;
    }
    if (client_is_closed(run->client)) {
        submission->outcome.code = OUTCOME_CANCELLED;
    } else if (!run_try_inline(run)) {
        run->device_job.device = work->device;
        run->device_job.done = run_on_returned;
        device_submit(&run->device_job);
        return false;
    }
    run_read_outcome(run);
    return run_end(run);
}

static bool run_after_scratch(struct run *run, int status)
{
    if (status == 0)
        return run_submit(run);
    error_prefix(run->error, "scratch memory");
    return run_end(run);
}

static void run_on_scratch(struct slab_request *request, int status)
{
    struct run *run = container_of(request, struct run, scratch_request);
    if (run_after_scratch(run, status))
        run->done(run);
}

static bool run_take_scratch(struct run *run)
{
    struct device *device = run->work->device;
    struct knob_values *knobs = &run->device_job.submission.knobs;
    *knobs = run->work->knobs ? *run->work->knobs : device->knobs;
    uint64_t size =
        device->ops->scratch_bytes(device->backend, device->local_index, &run->work->job, knobs);
    if (size == 0)
        return run_submit(run);
    run->scratch_request =
        (struct slab_request){.size = size, .error = run->error, .done = run_on_scratch};
    int status = block_new(device, run->client->user, &run->scratch_request, &run->scratch);
    return status <= 0 && run_after_scratch(run, status);
}

static void run_on_turn(struct call *call)
{
    struct run *run = container_of(call, struct run, turn_to_accumulate);
    if (run_take_scratch(run))
        run->done(run);
}

bool run_start(struct run *run, const struct work *work)
{
    run->work = work;
    run->value_count = 0;
    run->device_job.submission.outcome.busy_ns = 0;
    if (work->is_empty) {
        run->started_ns = clock_now_ns();
        return true;
    }
    client_use_device(run->client, work->device);
    struct buffer *accumulator = run_accumulator(run);
    if (accumulator && accumulator->is_accumulating) {
        call_init(&run->turn_to_accumulate, run_on_turn);
        list_append(&accumulator->accumulators, &run->turn_to_accumulate.link);
        return false;
    }
    if (accumulator)
        accumulator->is_accumulating = true;
    return run_take_scratch(run);
}
