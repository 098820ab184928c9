#include "client/ctl/reduce/first_zero.h"

#include "client/ctl/session/staging.h"

static bool is_float_zero(struct gpuoffload_number number)
{
    return number.dtype == GPUOFFLOAD_FLOAT64 && number.real == 0;
}

uint32_t zero_extrema(const struct gpuoffload_result *result)
{
    return (is_float_zero(result->min) ? GPUOFFLOAD_MIN : 0) |
           (is_float_zero(result->max) ? GPUOFFLOAD_MAX : 0);
}

static uint64_t index_of(const struct array *source, uint64_t position)
{
    uint64_t index = 0;
    for (uint32_t axis = 0; axis < source->rank; position /= source->shape[axis++])
        index = index * source->shape[axis] + position % source->shape[axis];
    return index;
}

/* Indices rise along a column, so the search leaves a column once it is past the first zero found
 * so far. */
void first_zero_search(struct first_zero *first, const struct array *source, uint64_t position,
                       const struct views *piece)
{
    const void *elements = view_data(piece->of[ROLE_SOURCE]);
    const uint8_t *mask = piece->of[ROLE_MASK].buffer ? view_data(piece->of[ROLE_MASK]) : NULL;
    uint64_t length = piece->of[ROLE_SOURCE].shape[0], rows = source->shape[0];
    uint64_t step = array_count(source) / rows;
    for (uint64_t start = 0, end; start < length; start = end) {
        end = start + rows - (position + start) % rows;
        uint64_t index = index_of(source, position + start);
        for (uint64_t i = start; i < end && i < length && index < first->index; i++) {
            double value = dtype_read_real(source->dtype, elements, i);
            if (value == 0 && (!mask || mask[i]))
                *first = (struct first_zero){index, value};
            index += step;
        }
    }
}

void first_zero_apply(const struct first_zero *first, struct gpuoffload_result *result)
{
    uint32_t ops = first->index == FIRST_ZERO_NONE.index ? 0 : zero_extrema(result);
    if (ops & GPUOFFLOAD_MIN)
        result->min.real = first->value;
    if (ops & GPUOFFLOAD_MAX)
        result->max.real = first->value;
}
