/* Merges and finishes partial results and totals, without a daemon. */
#include "client/library/support/float_environment.h"
#include "client/library/support/report.h"
#include "client/library/support/sized_struct.h"
#include "client/library/work/operation.h"
#include "client/library/work/result.h"
#include "compute/group/totals.h"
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

int gpuoffload_partial_merge(struct gpuoffload_partial *partial,
                             const struct gpuoffload_partial *next)
{
    if (!partial || !next)
        return report_null("a partial result");
    fenv_t callers = float_environment_reset();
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
    fenv_t callers = float_environment_reset();
    status = partial_finish(partial, result);
    fesetenv(&callers);
    return status;
}

size_t gpuoffload_totals_room(uint32_t ops, uint64_t cells, uint32_t span)
{
    return cells <= GROUP_MAX_CELLS ? totals_room(ops, cells, span) : 0;
}

static int totals_take(struct checked_totals *totals, const void *bytes, size_t room)
{
    return bytes ? totals_read(totals, bytes, room, thread_error()) : report_null("the totals");
}

int gpuoffload_totals_describe(const void *totals, size_t room, struct gpuoffload_totals_info *info)
{
    if (!info)
        return report_null("the place for the description");
    struct checked_totals read;
    int status = sized_check(info, SIZED(gpuoffload_totals_info, axes));
    if (status == 0)
        status = totals_take(&read, totals, room);
    if (status != 0)
        return status;
    const struct group_job *group = &read.group;
    *info = (struct gpuoffload_totals_info){
        info->size,        read.size,        read.places,      group->recipe.dtype,
        group->recipe.ops, group->row_cells, group->axis_count};
    for (size_t axis = 0, offset = sizeof(struct totals_header); axis < group->axis_count; axis++) {
        info->axes[axis].bins = group->binnings[axis].bins;
        info->axes[axis].edge_dtype = group->binnings[axis].edge_dtype;
        info->axes[axis].edges_offset = offset;
        offset += (group->binnings[axis].bins + 1) * sizeof(uint64_t);
    }
    return 0;
}

int gpuoffload_totals_merge(const void *first, size_t first_room, const void *next,
                            size_t next_room, void **merged, size_t *merged_bytes)
{
    if (!merged || !merged_bytes)
        return report_null("the place for the merged totals");
    *merged = NULL;
    struct checked_totals left, right;
    int status = totals_take(&left, first, first_room);
    if (status == 0)
        status = totals_take(&right, next, next_room);
    return status != 0 ? status : totals_merge(&left, &right, merged, merged_bytes, thread_error());
}

int gpuoffload_totals_finish(const void *totals, size_t room, enum gpuoffload_op op, void *results,
                             size_t count)
{
    if (!results)
        return report_null("the place for the results");
    if (!gpuoffload_op_name(op))
        return report(-EINVAL, "%#x is not one known operation", (unsigned)op);
    struct checked_totals read;
    int status = totals_take(&read, totals, room);
    if (status != 0)
        return status;
    if (count != read.group.row_cells)
        return report(-EINVAL, "the totals have %u cells, not %zu", read.group.row_cells, count);
    fenv_t callers = float_environment_reset();
    status = totals_finish(&read, (uint32_t)__builtin_ctz(op), results, thread_error());
    fesetenv(&callers);
    return status;
}
