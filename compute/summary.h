/*
 * The state of a whole-array reduction with all that is needed to merge and finish it elsewhere,
 * and its stored form, the partial result. docs/numerics.md gives that form byte by byte.
 */
#ifndef COMPUTE_SUMMARY_H
#define COMPUTE_SUMMARY_H

#include "base/error.h"
#include "compute/exact.h"
#include "compute/op.h"

#define PARTIAL_SIZE 512

struct summary {
    struct recipe recipe;
    uint64_t length; /* places, selected or not */
    struct state state;
    struct exact exact; /* carried; read only with NEED_EXACT */
};

/*
 * Gives one value for each operation of `length` places, lowest bit first, and returns how many.
 * Fails with -EDOM for an extremum of nothing and -EOVERFLOW for an integer sum that does not fit.
 */
int summary_finish(const struct recipe *recipe, uint64_t length, const struct state *state,
                   const struct exact *exact, uint64_t values[OP_END], struct error *error);

/* Whether the integer sum of a row this long can overflow. Elements of n bytes need 2^(63 - 8n). */
static inline bool recipe_can_overflow(const struct recipe *recipe, uint64_t length)
{
    uint32_t bits = 8 * dtype_size(recipe->dtype);
    return recipe->ops & 1u << OP_SUM && recipe->needs & NEED_INTEGER_SUM &&
           (bits == 64 || length >> (63 - bits));
}

/* Whether summary_finish() can fail for `length` elements, of which `may_skip` lets any be left
 * out. */
bool summary_can_fail(const struct recipe *recipe, uint64_t length, bool may_skip);

/* Fails with -EINVAL, and names the difference, if partial results of these cannot merge. */
int recipes_check_alike(const struct recipe *a, const struct recipe *b, struct error *error);

/* Merges into `left` the summary of the elements that follow it. Fails with -EINVAL. */
int summary_merge(struct summary *left, const struct summary *right, struct error *error);

/* Equal summaries give equal bytes. */
void summary_encode(const struct summary *summary, uint8_t bytes[PARTIAL_SIZE]);

/* Fails with -EINVAL for damage and -EOPNOTSUPP for a later format. */
int summary_decode(struct summary *summary, const uint8_t bytes[PARTIAL_SIZE], struct error *error);

#endif
