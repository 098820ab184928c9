/*
 * What a piece of many columns comes to. A state for each column would take a fifth of the piece's
 * time to make, copy and merge. So while pieces may merge as totals, they save and merge only the
 * arrays that their job needs.
 */
#ifndef CPU_REDUCTION_TRAVERSAL_COLUMN_TOTALS_H
#define CPU_REDUCTION_TRAVERSAL_COLUMN_TOTALS_H

#include "cpu/reduction/tile_tree.h"
#include "cpu/reduction/traversal/column_extrema.h"

#define MAX_SAVED_ARRAYS (TOTAL_END + 4)

/* Lists where those arrays lie, and returns how many they are. The leaders come last. */
static size_t column_arrays_list(const struct slice_context *context,
                                 void *arrays[MAX_SAVED_ARRAYS])
{
    const struct recipe *recipe = &context->strategy->job->reduce.recipe;
    struct workspace *workspace = context->workspace;
    size_t count = 0;
    for (uint32_t rest = recipe_added_totals(recipe); rest; rest &= rest - 1)
        arrays[count++] = workspace->totals.of[__builtin_ctz(rest)];
    if (recipe->needs & NEED_DEVIATIONS)
        arrays[count++] = workspace->totals.of[TOTAL_DEVIATIONS];
    for (int maximum = 0; maximum < 2; maximum++) {
        if (recipe->needs & need_of_extremum(maximum)) {
            arrays[count++] = workspace->keys[maximum];
            arrays[count++] = workspace->totals.positions[maximum];
        }
    }
    return count;
}

INLINE size_t saved_pitch(size_t columns)
{
    return divide_up(columns, LANES) * LANES;
}

static size_t column_totals_save(const struct slice_context *context, size_t columns, double *saved)
{
    void *arrays[MAX_SAVED_ARRAYS];
    size_t count = column_arrays_list(context, arrays), pitch = saved_pitch(columns);
    for (size_t i = 0; saved && i < count; i++)
        memcpy(saved + i * pitch, arrays[i], pitch * sizeof *saved);
    return count * pitch * sizeof *saved;
}

/* Between equal keys the lower position wins. That of no element is -1. */
INLINE void leaders_join(int64_t *keys, int64_t *positions, const double *saved, size_t pitch)
{
    for (size_t i = 0; i < pitch; i += LANES) {
        words *key = (words *)(keys + i), *position = (words *)(positions + i);
        words rival_key = (words)reals_at(saved + i), rival = (words)reals_at(saved + pitch + i);
        words wins = (rival >= 0) & ((*position < 0) | (rival_key > *key) |
                                     ((rival_key == *key) & (rival < *position)));
        *key = words_choose(wins, rival_key, *key);
        *position = words_choose(wins, rival, *position);
    }
}

/* No formula here depends on which of the two comes first. */
static void column_totals_join(const struct slice_context *context, size_t columns,
                               const double *saved)
{
    const struct recipe *recipe = &context->strategy->job->reduce.recipe;
    const struct totals *totals = &context->workspace->totals;
    void *arrays[MAX_SAVED_ARRAYS];
    uint32_t added = recipe_added_totals(recipe);
    size_t count = column_arrays_list(context, arrays), pitch = saved_pitch(columns);
    size_t next = (size_t)__builtin_popcount(added);
    if (recipe->needs & NEED_DEVIATIONS) {
        const double *sums = saved + (size_t)__builtin_popcount(added % (1u << TOTAL_SUM)) * pitch;
        double *deviations = arrays[next];
        for (size_t i = 0; i < columns; i++)
            deviations[i] =
                (deviations[i] + saved[next * pitch + i]) +
                deviations_between((uint32_t)totals->of[TOTAL_COUNT][i], totals->of[TOTAL_SUM][i],
                                   (uint32_t)saved[i], sums[i]);
        next++;
    }
    for (; next < count; next += 2)
        leaders_join(arrays[next], arrays[next + 1], saved + next * pitch, pitch);
    for (size_t array = 0; array < (size_t)__builtin_popcount(added); array++)
        for (size_t i = 0; i < pitch; i += LANES)
            *(reals *)((double *)arrays[array] + i) += reals_at(saved + array * pitch + i);
}

/* Reads the element at each leader's position. */
static void column_winners_fetch(const struct slice_context *context, const struct region *region)
{
    const struct job *job = context->strategy->job;
    for (int maximum = 0; maximum < 2; maximum++)
        if (job->reduce.recipe.needs & need_of_extremum(maximum))
            winners_fetch(job, region_origin(region, job, &job->source), region->rows,
                          context->workspace, maximum);
}

static void column_totals_make_states(const struct slice_context *context,
                                      const struct region *region, const double *saved,
                                      struct state *states)
{
    void *arrays[MAX_SAVED_ARRAYS];
    size_t count = column_arrays_list(context, arrays), pitch = saved_pitch(region->rows);
    for (size_t i = 0; saved && i < count; i++)
        memcpy(arrays[i], saved + i * pitch, pitch * sizeof *saved);
    column_winners_fetch(context, region);
    tiles_make_states(context, region, 0, true, states);
}

#endif
