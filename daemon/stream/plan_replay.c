#include "daemon/stream/plan_replay.h"

#include <stdlib.h>

#include "daemon/session/client.h"
#include "daemon/stream/plan.h"

/* Passing this many steps, even empty ones, takes about as long as a job run inline. */
#define STEPS_PER_INLINE_JOB 64

struct replay {
    struct operation operation;
    struct plan *plan;
    struct replay_stream *streams; /* NULL until it starts */
    struct call retry;             /* starts it in a later turn of the loop */
};

/* How far one of the plan's streams has got. */
struct replay_stream {
    struct replay *replay;
    uint32_t step, finished_steps;
    bool is_running;
    struct run run;
    struct error error;
};

static struct free_list spares;

static struct replay *replay_of(struct operation *operation)
{
    return container_of(operation, struct replay, operation);
}

static int replay_prepare(struct operation *operation, const WireRequest *request)
{
    struct replay *replay = replay_of(operation);
    struct error *error = &operation->error;
    struct plan *plan =
        object_find(operation->pending.client, request->run_plan->handle, &plan_type, error);
    operation->statistic = STATISTIC_PLAN;
    replay->plan = plan;
    replay->streams = NULL;
    if (!plan)
        return error->code;
    object_hold(&plan->object);
    for (uint32_t i = 0; i < plan->step_count; i++) {
        work_begin_writes(&plan->steps[i].work);
        if (error->code == 0 && work_check_writable(&plan->steps[i].work, error) < 0)
            error_prefix(error, "step %u", i);
    }
    return error->code;
}

static void replay_stream_end_step(struct replay_stream *stream)
{
    struct operation *operation = &stream->replay->operation;
    const struct step *step = &stream->replay->plan->steps[stream->step];
    if (stream->error.code && !operation->error.code) {
        operation->error = stream->error;
        error_prefix(&operation->error, "step %u", stream->step);
        for (uint32_t i = 0; i < stream->replay->plan->stream_count; i++)
            run_cancel_unstarted(&stream->replay->streams[i].run);
    }
    if (!step->is_wait) {
        operation->device_ns += run_outcome(&stream->run)->busy_ns;
        operation->warnings |= stream->run.warnings;
    }
    stream->error.code = 0; /* Steps that were sent early are still to be collected. */
    stream->is_running = false;
    stream->finished_steps++;
    stream->step = step->next;
}

/* Sends the steps behind the running one to the device, up to the first that has to wait. */
static void replay_stream_look_ahead(struct replay_stream *stream)
{
    const struct plan *plan = stream->replay->plan;
    struct run *run = &stream->run;
    for (const struct work *last;
         !stream->replay->operation.error.code && (last = run_last_sent(run));) {
        uint32_t next = container_of(last, struct step, work)->next;
        if (next == plan->step_count || plan->steps[next].is_wait ||
            !run_send_early(run, &plan->steps[next].work, run->is_timed))
            return;
    }
}

/* Runs steps until one has to wait. Returns whether it finished any. */
static bool replay_stream_advance(struct replay_stream *stream)
{
    const struct replay *replay = stream->replay;
    uint32_t before = stream->finished_steps;
    while (!stream->is_running &&
           (!replay->operation.error.code || run_has_sent_early(&stream->run)) &&
           stream->step < replay->plan->step_count) {
        const struct step *step = &replay->plan->steps[stream->step];
        if (step->is_wait &&
            replay->streams[step->awaited_stream].finished_steps < step->awaited_steps)
            break;
        stream->is_running = !step->is_wait && !run_start(&stream->run, &step->work);
        if (stream->is_running)
            replay_stream_look_ahead(stream);
        else
            replay_stream_end_step(stream);
    }
    return stream->finished_steps != before;
}

/* Returns true if the replay is over: nothing is running, and so nothing more can start. */
static bool replay_advance(struct replay *replay)
{
    bool running = false;
    for (bool moved = true; moved;) {
        moved = running = false;
        for (uint32_t i = 0; i < replay->plan->stream_count; i++) {
            moved |= replay_stream_advance(&replay->streams[i]);
            running |= replay->streams[i].is_running;
        }
    }
    return !running;
}

static void replay_stream_on_done(struct run *run)
{
    struct replay_stream *stream = container_of(run, struct replay_stream, run);
    replay_stream_end_step(stream);
    if (replay_advance(stream->replay))
        stream_resume(stream->replay->operation.stream);
}

/* Each of the plan's streams can have a job on a device, so each counts as a queued operation. */
static int replay_take_streams(struct replay *replay)
{
    struct plan *plan = replay->plan;
    struct error *error = &replay->operation.error;
    struct charge *charge = &replay->operation.pending.charge;
    uint32_t count = plan->stream_count ? plan->stream_count : 1;
    if (count > 1 && user_check(charge->user, charge->quota, count - 1, error) < 0)
        return -EDQUOT;
    charge_resize(charge, count);
    replay->streams = plan->replay_memory ?: calloc(count, sizeof *replay->streams);
    plan->replay_memory = NULL;
    return replay->streams ? 0 : error_no_memory(error);
}

static void replay_on_retry(struct call *call)
{
    struct operation *operation = &container_of(call, struct replay, retry)->operation;
    if (operation->is_cancelled)
        error_format(&operation->error, -ECANCELED, "cancelled before it started");
    if (operation->is_cancelled || operation->type->start(operation))
        stream_resume(operation->stream);
}

static bool replay_start(struct operation *operation)
{
    struct replay *replay = replay_of(operation);
    struct client *client = operation->pending.client;
    if (!client_take_turn_allowance(client, replay->plan->step_count / STEPS_PER_INLINE_JOB)) {
        call_init(&replay->retry, replay_on_retry);
        line_join(&client->user->line, &replay->retry);
        return false;
    }
    if (replay_take_streams(replay) < 0)
        return true;
    for (uint32_t i = 0; i < replay->plan->stream_count; i++) {
        struct replay_stream *stream = &replay->streams[i];
        stream->replay = replay;
        stream->step = replay->plan->first_steps[i];
        stream->finished_steps = 0;
        stream->error.code = 0;
        stream->run.client = client;
        stream->run.error = &stream->error;
        stream->run.is_timed = operation_is_timed(operation);
        stream->run.is_cancelled = false;
        stream->run.done = replay_stream_on_done;
    }
    return replay_advance(replay);
}

/* A step that updates in place runs to its end, and the one after it then fails as cancelled. */
static void replay_cancel(struct operation *operation, bool is_first)
{
    (void)is_first;
    struct replay *replay = replay_of(operation);
    for (uint32_t i = 0; replay->streams && i < replay->plan->stream_count; i++) {
        run_cancel_early(&replay->streams[i].run, NULL);
        run_cancel(&replay->streams[i].run);
    }
}

static void replay_finish(struct operation *operation, struct failure *failure)
{
    struct replay *replay = replay_of(operation);
    struct plan *plan = replay->plan;
    operation_reply(operation, NULL);
    if (!plan)
        return;
    enum work_end end = operation_work_end(operation, replay->streams != NULL);
    for (uint32_t i = 0; i < plan->step_count; i++)
        work_end_writes(&plan->steps[i].work, end, failure);
    if (plan->replay_memory)
        free(replay->streams);
    else
        plan->replay_memory = replay->streams;
    object_put(&plan->object);
}

const struct operation_type replay_operation_type = {
    sizeof(struct replay), &spares,       replay_prepare,
    replay_start,          replay_finish, .cancel = replay_cancel};
