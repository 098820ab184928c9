/* A plan as an operation of a stream: each lane runs its steps in order, beside the others. */
#include "daemon/stream/plan.h"

#include <stdlib.h>

#include "daemon/session/client.h"

/* Passing this many steps, even empty ones, takes about as long as a job run inline. */
#define STEPS_PER_INLINE_JOB 64

struct lane {
    struct operation *operation;
    uint32_t step, finished_steps;
    bool is_running;
    struct run run;
    struct error error;
};

static int replay_prepare(struct operation *operation, const WireRequest *request)
{
    struct error *error = &operation->error;
    struct plan *plan =
        object_find(operation->pending.client, request->run_plan->handle, &plan_type, error);
    operation->plan = plan;
    operation->lanes = NULL;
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

static void lane_end_step(struct lane *lane, struct operation *operation)
{
    const struct step *step = &operation->plan->steps[lane->step];
    if (lane->error.code && !operation->error.code) {
        operation->error = lane->error;
        error_prefix(&operation->error, "step %u", lane->step);
    }
    if (!step->is_wait)
        operation->device_ns += run_outcome(&lane->run)->busy_ns;
    lane->is_running = false;
    lane->finished_steps++;
    lane->step = step->next;
}

/* Returns whether it finished any step. */
static bool lane_advance(struct lane *lane, struct operation *operation)
{
    uint32_t before = lane->finished_steps;
    while (!lane->is_running && !operation->error.code &&
           lane->step < operation->plan->step_count) {
        const struct step *step = &operation->plan->steps[lane->step];
        if (step->is_wait &&
            operation->lanes[step->awaited_lane].finished_steps < step->awaited_steps)
            break;
        lane->is_running = !step->is_wait && !run_start(&lane->run, &step->work);
        if (!lane->is_running)
            lane_end_step(lane, operation);
    }
    return lane->finished_steps != before;
}

/* Returns true once nothing is running, and so nothing more can start. */
static bool replay_advance(struct operation *operation)
{
    bool running = false;
    for (bool moved = true; moved;) {
        moved = running = false;
        for (uint32_t i = 0; i < operation->plan->lane_count; i++) {
            moved |= lane_advance(&operation->lanes[i], operation);
            running |= operation->lanes[i].is_running;
        }
    }
    return !running;
}

static void lane_on_done(struct run *run)
{
    struct lane *lane = container_of(run, struct lane, run);
    lane_end_step(lane, lane->operation);
    if (replay_advance(lane->operation))
        stream_resume(lane->operation->stream);
}

/* Each lane can have a job on a device, so each counts as a queued operation. */
static int replay_take_lanes(struct operation *operation)
{
    struct plan *plan = operation->plan;
    struct charge *charge = &operation->pending.charge;
    uint32_t count = plan->lane_count ? plan->lane_count : 1;
    if (count > 1 && user_check(charge->user, charge->quota, count - 1, &operation->error) < 0)
        return -EDQUOT;
    charge_resize(charge, count);
    operation->lanes = plan->spare_lanes ? plan->spare_lanes : calloc(count, sizeof(struct lane));
    plan->spare_lanes = NULL;
    return operation->lanes ? 0 : error_no_memory(&operation->error);
}

static void replay_on_retry(struct call *call)
{
    struct operation *operation = container_of(call, struct operation, retry);
    if (operation->type->start(operation))
        stream_resume(operation->stream);
}

static bool replay_start(struct operation *operation)
{
    if (!client_take_turn_allowance(operation->pending.client,
                                    operation->plan->step_count / STEPS_PER_INLINE_JOB)) {
        call_init(&operation->retry, replay_on_retry);
        loop_later(&operation->retry);
        return false;
    }
    if (replay_take_lanes(operation) < 0)
        return true;
    for (uint32_t i = 0; i < operation->plan->lane_count; i++) {
        struct lane *lane = &operation->lanes[i];
        lane->operation = operation;
        lane->step = operation->plan->first_steps[i];
        lane->finished_steps = 0;
        lane->error.code = 0;
        lane->run.client = operation->pending.client;
        lane->run.error = &lane->error;
        lane->run.is_timed = operation_is_timed(operation);
        lane->run.done = lane_on_done;
    }
    return replay_advance(operation);
}

static void replay_finish(struct operation *operation, struct failure *failure)
{
    struct plan *plan = operation->plan;
    operation_reply(operation, NULL);
    if (!plan)
        return;
    for (uint32_t i = 0; i < plan->step_count; i++)
        work_end_writes(&plan->steps[i].work, failure);
    if (plan->spare_lanes)
        free(operation->lanes);
    else
        plan->spare_lanes = operation->lanes;
    object_put(&plan->object);
}

const struct operation_type replay_operation = {STATISTIC_PLAN, replay_prepare, replay_start,
                                                replay_finish};
