#include "client/library/expression/subview.h"

#include "client/library/support/report.h"
#include "compute/program.h"

/*
 * The expression's axes, fastest first, and each array's stride along them. Neighbours are joined
 * where every array allows, so that the expression can be reshaped there. The strides wrap if a
 * program's own are wild, and the daemon then refuses what they give.
 */
struct axes {
    uint32_t count;
    int64_t lengths[MAX_RANK];
    uint64_t strides[MAX_RANK][PROGRAM_MAX_ARRAYS];
};

static void axes_find(struct axes *axes, const struct gpuoffload_view *arrays, uint32_t count,
                      const struct gpuoffload_view *whole)
{
    axes->count = 0;
    for (uint32_t back = 1; back <= whole->rank; back++) {
        int64_t length = (int64_t)whole->shape[whole->rank - back];
        uint32_t next = axes->count;
        bool joins = next > 0;
        for (uint32_t i = 0; i < count; i++) {
            const struct gpuoffload_view *array = &arrays[i];
            uint64_t stride =
                back <= array->rank ? (uint64_t)array->strides[array->rank - back] : 0;
            axes->strides[next][i] = stride;
            joins =
                joins && stride == axes->strides[next - 1][i] * (uint64_t)axes->lengths[next - 1];
        }
        if (joins)
            axes->lengths[next - 1] *= length;
        else if (length != 1)
            axes->lengths[axes->count++] = length;
    }
}

/* Finds the indices of the element at this offset, and returns false if there is none. */
static bool axes_locate(const struct axes *axes, uint64_t offset, uint64_t size, int64_t *indices)
{
    uint64_t rest = offset / size;
    for (uint32_t axis = 0; axis < axes->count; axis++) {
        if (axes->lengths[axis] == 0)
            return false;
        indices[axis] = (int64_t)(rest % (uint64_t)axes->lengths[axis]);
        rest /= (uint64_t)axes->lengths[axis];
    }
    return rest == 0 && offset % size == 0;
}

static uint64_t axes_distance(const struct axes *axes, const int64_t *steps, uint32_t array)
{
    uint64_t distance = 0;
    for (uint32_t axis = 0; axis < axes->count; axis++)
        distance += (uint64_t)steps[axis] * axes->strides[axis][array];
    return distance;
}

/* Finds where `part` starts, and how a step along each of its axes changes the indices. That holds
 * for every step only if no index ever leaves its range. */
static bool steps_find(const struct axes *axes, const struct gpuoffload_view *part, int64_t *first,
                       int64_t steps[MAX_RANK][MAX_RANK])
{
    uint64_t size = dtype_size(part->dtype);
    if (!axes_locate(axes, part->offset, size, first))
        return false;
    for (uint32_t along = 0; along < part->rank; along++) {
        uint64_t stride = part->shape[along] > 1 ? (uint64_t)part->strides[along] : 0;
        if (!axes_locate(axes, part->offset + stride, size, steps[along]))
            return false;
    }
    for (uint32_t axis = 0; axis < axes->count; axis++) {
        __int128 low = first[axis], high = low;
        for (uint32_t along = 0; along < part->rank; along++) {
            steps[along][axis] -= first[axis];
            *(steps[along][axis] < 0 ? &low : &high) +=
                (__int128)steps[along][axis] * (part->shape[along] - 1);
            if (low < 0 || high >= axes->lengths[axis])
                return false;
        }
    }
    return true;
}

int subview_apply(struct gpuoffload_view *arrays, uint32_t count,
                  const struct gpuoffload_view *whole, const struct gpuoffload_view *part)
{
    if (part->dtype != whole->dtype)
        return report(-EINVAL, "the expression is %s, and cannot be viewed as %s; cast it instead",
                      dtype_name(whole->dtype), dtype_name(part->dtype));
    bool is_empty = false;
    for (uint32_t along = 0; along < part->rank; along++)
        is_empty = is_empty || part->shape[along] == 0;
    struct axes axes;
    int64_t first[MAX_RANK] = {0}, steps[MAX_RANK][MAX_RANK] = {0};
    axes_find(&axes, arrays, count, whole);
    if (!is_empty && !steps_find(&axes, part, first, steps))
        return report(-EINVAL, "the view lies outside its expression, or reshapes it in a way that "
                               "its arrays cannot follow without a copy");
    for (uint32_t i = 0; i < count; i++) {
        arrays[i].offset += axes_distance(&axes, first, i);
        arrays[i].rank = part->rank;
        for (uint32_t along = 0; along < part->rank; along++) {
            arrays[i].shape[along] = part->shape[along];
            arrays[i].strides[along] = (int64_t)axes_distance(&axes, steps[along], i);
        }
    }
    return 0;
}
