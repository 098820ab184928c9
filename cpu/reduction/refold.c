#include "cpu/reduction/refold.h"

#include "compute/tile.h"

static void elements_load(uint64_t *wide, uint32_t dtype, const void *elements, uint32_t length)
{
    uint64_t size = dtype_size(dtype);
    if (size == sizeof *wide)
        memcpy(wide, elements, length * size);
    else
        for (uint32_t i = 0; i < length; i++)
            wide[i] = dtype_load(dtype, (uintptr_t)elements + i * size);
}

static void tile_load(struct tile *tile, const struct job *job,
                      const struct tile_operands *operands)
{
    const uint8_t *mask = operands->mask;
    tile->dtype = job->source.dtype;
    tile->second_dtype = job->second.dtype;
    tile->length = operands->length;
    tile->skip_nan = job->flags & JOB_SKIP_NAN;
    elements_load(tile->wide, tile->dtype, operands->source, tile->length);
    if (operands->second)
        elements_load(tile->second, tile->second_dtype, operands->second, tile->length);
    else
        memset(tile->second, 0, tile->length * sizeof *tile->second);
    for (uint32_t i = 0; i < tile->length; i++)
        tile->unmasked[i] = !mask || mask[i];
}

/* Zeros and NaNs are common, and their totals only look like underflow and overflow. */
static bool operands_give_zero_or_nan(const struct job *job, const struct tile_operands *operands)
{
    if (job->source.dtype != DTYPE_FLOAT64)
        return false;
    const raw64 *values = operands->source;
    const uint8_t *mask = operands->mask;
    uint64_t any = 0;
    for (uint32_t i = 0; i < operands->length; i++) {
        uint64_t bits = values[i] & (mask && !mask[i] ? 0 : ~SIGN_BIT);
        if (bits <= INFINITY_BITS)
            any |= bits;
        else if (!(job->flags & JOB_SKIP_NAN))
            return true;
    }
    return any == 0;
}

static void tile_mend(const struct tile *tile, struct state *state, uint32_t needs)
{
    tile_refold(tile, state, needs);
    if (needs & NEED_INTEGER_PRODUCTS)
        state->integer_products = tile_integer_products(tile);
}

void operands_refold(const struct job *job, const struct tile_operands *operands,
                     struct state *state)
{
    if (operands_give_zero_or_nan(job, operands))
        return;
    struct tile tile;
    tile_load(&tile, job, operands);
    tile_mend(&tile, state, job->reduce.recipe.needs);
}

void operands_refinish(const struct job *job, const struct tile_operands *operands,
                       struct state *state, uint64_t row)
{
    const struct recipe *recipe = &job->reduce.recipe;
    if (operands_give_zero_or_nan(job, operands))
        return;
    struct tile tile;
    tile_load(&tile, job, operands);
    tile_mend(&tile, state, recipe->needs);
    if (recipe->needs & NEED_EXACT) {
        struct exact sum = {0};
        tile_add_exactly(&tile, &sum);
        exact_carry(&sum);
        state_take_exact_sum(state, &sum);
    }
    for (uint32_t i = 0; i < job->reduce.output_count; i++)
        if (OPS_REFOLDED >> job->reduce.outputs[i].op & 1)
            job_write_result(job, &job->reduce.outputs[i], row, state);
}
