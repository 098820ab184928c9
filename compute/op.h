/*
 * The operations: which accumulators each needs, its result's type, and how it is finished from
 * a row's state. A new operation on existing accumulators is a case in each switch here.
 */
#ifndef COMPUTE_OP_H
#define COMPUTE_OP_H

#include "compute/state.h"

/* Operation `op` is bit `1 << op` on the wire and in the public header. */
enum op {
    OP_SUM,
    OP_MIN,
    OP_MAX,
    OP_ARGMIN,
    OP_ARGMAX,
    OP_MEAN,
    OP_VAR,
    OP_STD,
    OP_COUNT_NONZERO,
    OP_COUNT_NAN,
    OP_ANY,
    OP_ALL,
    OP_NORM1,
    OP_NORM2,
    OP_NORMINF,
    OP_DOT,
    OP_END
};

#define OPS_ALL ((1u << OP_END) - 1)
#define OPS_EXTREMA (1u << OP_MIN | 1u << OP_MAX | 1u << OP_ARGMIN | 1u << OP_ARGMAX)

/* What a caller asked for, apart from the data. */
struct recipe {
    uint32_t ops;
    uint32_t needs; /* recipe_needs() */
    uint32_t dtype;
    double ddof; /* finite, and never a negative zero */
};

COMPUTE_INLINE uint32_t op_needs(uint32_t op, uint32_t dtype, bool exact)
{
    switch (op) {
    case OP_SUM:
    case OP_MEAN:
        if (!dtype_is_float(dtype))
            return NEED_INTEGER_SUM;
        return exact ? NEED_EXACT : NEED_SUM;
    case OP_MIN:
    case OP_ARGMIN:
        return NEED_MIN;
    case OP_MAX:
    case OP_ARGMAX:
        return NEED_MAX;
    case OP_VAR:
    case OP_STD:
        return NEED_SUM | NEED_DEVIATIONS;
    case OP_COUNT_NAN:
        return NEED_NANS;
    case OP_NORM1:
        return NEED_MAGNITUDES;
    case OP_NORM2:
        return NEED_SQUARES;
    case OP_NORMINF:
        return NEED_MIN | NEED_MAX;
    case OP_DOT:
        return NEED_PRODUCTS;
    default:
        return NEED_NONZERO;
    }
}

COMPUTE_INLINE uint32_t recipe_needs(uint32_t ops, uint32_t dtype, bool exact)
{
    uint32_t needs = 0;
    for (uint32_t op = 0; ops >> op; op++)
        if (ops >> op & 1)
            needs |= op_needs(op, dtype, exact);
    return needs;
}

COMPUTE_INLINE uint32_t op_result_dtype(uint32_t op, uint32_t dtype)
{
    switch (op) {
    case OP_SUM:
    case OP_MIN:
    case OP_MAX:
        return dtype_wide(dtype);
    case OP_ARGMIN:
    case OP_ARGMAX:
    case OP_COUNT_NONZERO:
    case OP_COUNT_NAN:
        return DTYPE_INT64;
    case OP_ANY:
    case OP_ALL:
        return DTYPE_BOOL;
    default:
        return DTYPE_FLOAT64;
    }
}

/* Whether `sum` was asked for and does not fit its 64-bit result. */
COMPUTE_INLINE bool recipe_overflows(const struct recipe *recipe, const struct state *state)
{
    return (recipe->ops & 1u << OP_SUM) && (recipe->needs & NEED_INTEGER_SUM) &&
           state->integer_sum.high != int128_from_wide(recipe->dtype, state->integer_sum.low).high;
}

/* Adding zero turns a negative zero into a positive one. */
COMPUTE_INLINE double finish_total(const struct recipe *recipe, const struct state *state,
                                   double exact_sum)
{
    if (recipe->needs & NEED_INTEGER_SUM)
        return int128_to_double(state->integer_sum);
    return recipe->needs & NEED_EXACT ? exact_sum : state->sum + 0.0;
}

COMPUTE_INLINE double finish_variance(const struct recipe *recipe, const struct state *state)
{
    double freedom = (double)state->count - recipe->ddof;
    return state->deviations / (freedom > 0 ? freedom : 0);
}

COMPUTE_INLINE double finish_norminf(uint32_t dtype, const struct state *state)
{
    if (state->count == 0)
        return 0;
    double least = fabs(dtype_to_double(dtype, extremum_to_wide(dtype, state->min, false)));
    double greatest = fabs(dtype_to_double(dtype, extremum_to_wide(dtype, state->max, true)));
    return least > greatest ? least : greatest;
}

/*
 * The result of `op`, as the bits of op_result_dtype(). `exact_sum` is the row's rounded exact
 * sum, and matters only with NEED_EXACT.
 */
COMPUTE_INLINE uint64_t op_finish(uint32_t op, const struct recipe *recipe,
                                  const struct state *state, double exact_sum)
{
    switch (op) {
    case OP_SUM:
        if (recipe->needs & NEED_INTEGER_SUM)
            return state->integer_sum.low;
        return bits_canonical(finish_total(recipe, state, exact_sum));
    case OP_MIN:
        return extremum_to_wide(recipe->dtype, state->min, false);
    case OP_MAX:
        return extremum_to_wide(recipe->dtype, state->max, true);
    case OP_ARGMIN:
        return (uint64_t)((int64_t)state->min.place >> 1);
    case OP_ARGMAX:
        return (uint64_t)((int64_t)state->max.place >> 1);
    case OP_MEAN:
        return bits_canonical(finish_total(recipe, state, exact_sum) / (double)state->count);
    case OP_VAR:
        return bits_canonical(finish_variance(recipe, state));
    case OP_STD:
        return bits_canonical(sqrt(finish_variance(recipe, state)));
    case OP_COUNT_NONZERO:
        return state->nonzero;
    case OP_COUNT_NAN:
        return state->nans;
    case OP_ANY:
        return state->nonzero != 0;
    case OP_ALL:
        return state->nonzero == state->count;
    case OP_NORM1:
        return bits_canonical(state->magnitudes + 0.0);
    case OP_NORM2:
        return bits_canonical(sqrt(state->squares + 0.0));
    case OP_NORMINF:
        return bits_canonical(finish_norminf(recipe->dtype, state));
    default:
        return bits_canonical(state->products + 0.0);
    }
}

#ifndef __CUDACC__
static inline const char *op_name(uint32_t op)
{
    static const char *const names[OP_END] = {
        "sum",           "min",       "max", "argmin", "argmax", "mean",  "var",     "std",
        "count_nonzero", "count_nan", "any", "all",    "norm1",  "norm2", "norminf", "dot"};
    return op < OP_END ? names[op] : NULL;
}
#endif

#endif
