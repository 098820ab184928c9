#include "daemon/stream/plan.h"

#include <stdlib.h>

/* What checking knows of each lane so far. */
struct lane_draft {
    struct device *device;
    uint32_t step_count;
    uint32_t *link; /* where the number of its next step goes */
};

static void plan_destroy(struct object *object)
{
    struct plan *plan = container_of(object, struct plan, object);
    for (uint32_t i = 0; i < plan->step_count; i++)
        work_release(&plan->steps[i].work);
    free(plan->steps);
    free(plan->spare_lanes);
}

const struct object_type plan_type = {"plan", sizeof(struct plan), plan_destroy};

static int step_prepare_reduce(struct step *step, const WireReduce *reduce, struct error *error)
{
    if (work_prepare_reduce(&step->work, reduce, error) < 0)
        return error->code;
    if (step->work.job.reduce.output_count != (uint32_t)__builtin_popcount(reduce->ops))
        return error_set(error, -EINVAL, "in a plan, each operation needs an output");
    return 0;
}

static int step_prepare_wait(struct step *step, const WireStepWait *wait, const struct plan *plan,
                             const struct lane_draft *lanes, struct error *error)
{
    if (wait->stream >= plan->lane_count || wait->steps > lanes[wait->stream].step_count)
        return error_set(error, -EINVAL,
                         "it waits for %u steps of stream %u, which do not all come before it",
                         wait->steps, wait->stream);
    step->is_wait = true;
    step->awaited_lane = wait->stream;
    step->awaited_steps = wait->steps;
    return 0;
}

static int step_prepare(struct step *step, const WireStep *wire, const struct plan *plan,
                        const struct lane_draft *lanes, struct error *error)
{
    if (wire->stream >= plan->lane_count)
        return error_set(error, -EINVAL, "it is on stream %u, and the plan has %u", wire->stream,
                         plan->lane_count);
    work_init(&step->work, plan->object.client, lanes[wire->stream].device);
    switch (wire->kind_case) {
    case WIRE(STEP__KIND_REDUCE):
        return step_prepare_reduce(step, wire->reduce, error);
    case WIRE(STEP__KIND_COPY):
        return work_prepare_copy(&step->work, wire->copy, error);
    case WIRE(STEP__KIND_FILL):
        return work_prepare_fill(&step->work, wire->fill, error);
    case WIRE(STEP__KIND_HISTOGRAM):
        return work_prepare_histogram(&step->work, wire->histogram, error);
    case WIRE(STEP__KIND_WAIT):
        return step_prepare_wait(step, wire->wait, plan, lanes, error);
    default:
        return error_set(error, -EOPNOTSUPP, "its kind is missing or unsupported");
    }
}

static int plan_prepare(struct plan *plan, const WireNewPlan *wire, struct error *error)
{
    struct lane_draft lanes[WIRE_MAX_PLAN_STREAMS];
    plan->lane_count = (uint32_t)wire->n_stream_devices;
    for (uint32_t i = 0; i < plan->lane_count; i++) {
        lanes[i] = (struct lane_draft){device_find(wire->stream_devices[i], error), 0,
                                       &plan->first_steps[i]};
        if (!lanes[i].device)
            return error->code;
        plan->first_steps[i] = (uint32_t)wire->n_steps;
    }
    plan->steps = calloc(wire->n_steps ? wire->n_steps : 1, sizeof *plan->steps);
    if (!plan->steps)
        return error_no_memory(error);
    plan->step_count = (uint32_t)wire->n_steps;
    for (uint32_t i = 0; i < plan->step_count; i++) {
        struct step *step = &plan->steps[i];
        if (step_prepare(step, wire->steps[i], plan, lanes, error) < 0) {
            error_prefix(error, "step %u", i);
            return error->code;
        }
        struct lane_draft *lane = &lanes[wire->steps[i]->stream];
        step->next = plan->step_count;
        *lane->link = i;
        lane->link = &step->next;
        lane->step_count++;
    }
    return 0;
}

int plan_check_size(size_t streams, size_t steps, struct error *error)
{
    if (streams > WIRE_MAX_PLAN_STREAMS || steps > WIRE_MAX_PLAN_STEPS)
        return error_set(error, -EINVAL,
                         "a plan of %zu streams and %zu steps is over the limits of %d and %d",
                         streams, steps, WIRE_MAX_PLAN_STREAMS, WIRE_MAX_PLAN_STEPS);
    return 0;
}

int plan_handle_new(struct client *client, const WireRequest *request, struct error *error)
{
    const WireNewPlan *wire = request->new_plan;
    if (plan_check_size(wire->n_stream_devices, wire->n_steps, error) < 0)
        return -EINVAL;
    struct plan *plan = object_new(client, wire->handle, &plan_type,
                                   1 + wire->n_stream_devices + wire->n_steps, error);
    if (!plan)
        return error->code;
    if (plan_prepare(plan, wire, error) < 0) {
        object_release(&plan->object);
        return error->code;
    }
    reply_send(client, request->id, NULL);
    return 0;
}
