#include "client/ctl/reduce/reduction.h"

struct gpuoffload_reduce_options pass_options(const struct reduction *reduction, struct pass pass,
                                              const struct views *views)
{
    bool sums = pass.ops & (GPUOFFLOAD_SUM | GPUOFFLOAD_MEAN);
    struct gpuoffload_reduce_options options = {
        .size = sizeof options,
        .flags = sums ? pass.flags : pass.flags & ~(uint32_t)GPUOFFLOAD_EXACT,
        .axis = pass.flags & GPUOFFLOAD_ALONG_AXIS ? views->axis : 0,
        .correction = pass.ops & (GPUOFFLOAD_VAR | GPUOFFLOAD_STD) ? reduction->request.ddof : 0,
        .mask = views->of[ROLE_MASK],
    };
    if (pass.ops & GPUOFFLOAD_DOT)
        options.second = views->of[ROLE_SECOND];
    return options;
}

struct array lines_describe(const struct reduction *reduction)
{
    const struct array *source = &reduction->operands[ROLE_SOURCE].array;
    struct array lines = {0};
    if (reduction->operands[ROLE_SEGMENTS].buffer)
        lines.shape[lines.rank++] = reduction->operands[ROLE_SEGMENTS].array.shape[0] - 1;
    else if (reduction->request.flags & GPUOFFLOAD_ALONG_AXIS)
        for (uint32_t axis = 0; axis < source->rank; axis++)
            if ((int)axis != reduction->request.axis)
                lines.shape[lines.rank++] = source->shape[axis];
    return lines;
}
