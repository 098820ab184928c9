/*
 * The upper levels of the tree. Each team merges `team` neighbouring states of one row into one.
 * When that is the whole row, it can also write the row's results.
 */
#include "cuda/kernels/results.cuh"

KERNEL(reduce_merge, 1)
{
    if (launch.rows == 0)
        return;
    uint32_t needs = launch.job.reduce.recipe.needs;
    uint32_t teams = (launch.chunks + launch.team - 1) >> power_log2(launch.team);
    uint32_t number = thread_number() >> power_log2(launch.team), row = number / teams;
    uint32_t member = threadIdx.x & (launch.team - 1);
    uint32_t chunk = number % teams * launch.team + member;

    state state = state_empty();
    if (row < launch.rows && chunk < launch.chunks)
        state = pointer_to<const struct state>(launch.states)[row * launch.chunks + chunk];
    team_merge(state, launch.team, needs);
    if (row >= launch.rows || member != 0)
        return;
    if (launch.merged)
        pointer_to<struct state>(launch.merged)[number] = state;
    if (!launch.finish)
        return;
    if (needs & NEED_EXACT) {
        exact *sum = pointer_to<exact>(launch.cells) + row;
        exact_carry(sum);
        state_take_exact_sum(&state, sum);
    }
    row_finish<OPS_ALL>(launch, launch.job.reduce.recipe, row_span(launch, row).row, state);
}
