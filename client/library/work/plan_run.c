/* Replays a finished plan as one operation on a stream. */
#include "client/library/work/submission.h"

int gpuoffload_plan_run(struct gpuoffload_stream *stream, struct gpuoffload_plan *plan,
                        const struct gpuoffload_submit *submit)
{
    const struct object *object = (const struct object *)plan;
    struct submission submission;
    int status = submission_begin(&submission, stream, submit);
    if (status == 0)
        status = connection_check_object(stream->object.gpu, object, "the plan");
    if (status < 0)
        return status;
    if (!object->is_known_to_daemon)
        return report(-EINVAL, "the plan is not finished: call gpuoffload_plan_finish() first");
    WireHandle handle = WIRE(HANDLE__INIT);
    handle.handle = object->handle;
    submission.request.kind_case = WIRE(REQUEST__KIND_RUN_PLAN);
    submission.request.run_plan = &handle;
    return submission_send(&submission);
}
