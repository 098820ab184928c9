/*
 * Merges and finishes partial results, without a daemon. The arithmetic runs in the default
 * floating-point environment, as the daemon's does, and the caller's environment is then restored
 * with its flags. All the arithmetic is in other files, so the compiler cannot move it across that
 * change.
 */
#include <fenv.h>

#include "client/library/support/report.h"
#include "client/library/work/operation.h"
#include "client/library/work/result.h"
#include "compute/summary.h"

int gpuoffload_operation_partial(struct gpuoffload_operation *operation,
                                 struct gpuoffload_partial *partial)
{
    if (!partial)
        return report_null("the place for the partial result");
    int status = operation_wait_for_content(operation, REPLY_HAS_PARTIAL,
                                            "a reduction with GPUOFFLOAD_PARTIAL");
    if (status == 0)
        *partial = operation->partial;
    return status;
}

static fenv_t environment_reset(void)
{
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    return callers;
}

int gpuoffload_partial_merge(struct gpuoffload_partial *partial,
                             const struct gpuoffload_partial *next)
{
    if (!partial || !next)
        return report_null("a partial result");
    fenv_t callers = environment_reset();
    struct summary left, right;
    int status = summary_decode(&left, partial->bytes, thread_error());
    if (status == 0)
        status = summary_decode(&right, next->bytes, thread_error());
    if (status == 0)
        status = summary_merge(&left, &right, thread_error());
    if (status == 0)
        summary_encode(&left, partial->bytes);
    fesetenv(&callers);
    return status;
}

static int partial_finish(const struct gpuoffload_partial *partial,
                          struct gpuoffload_result *result)
{
    struct summary summary;
    int status = summary_decode(&summary, partial->bytes, thread_error());
    if (status < 0)
        return status;
    struct result_bits bits = {.count = summary.state.count};
    status = summary_finish(&summary.recipe, summary.length, &summary.state, &summary.exact,
                            bits.values, thread_error());
    if (status < 0)
        return status;
    result_write(result, summary.recipe.ops, summary.recipe.dtype, &bits);
    return 0;
}

int gpuoffload_partial_finish(const struct gpuoffload_partial *partial,
                              struct gpuoffload_result *result)
{
    if (!partial)
        return report_null("the partial result");
    int status = result_check(result);
    if (status < 0)
        return status;
    fenv_t callers = environment_reset();
    status = partial_finish(partial, result);
    fesetenv(&callers);
    return status;
}
