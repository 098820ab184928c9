/* Random elements of every type, in flavours that each provoke a different kind of mistake. */
#ifndef TESTS_BACKEND_VALUES_H
#define TESTS_BACKEND_VALUES_H

#include "tests/backend/random.h"

enum flavour {
    FLAVOUR_PLAIN,      /* within 128 of zero, with full mantissas */
    FLAVOUR_CANCELLING, /* each tile sums to nothing but its rounding errors */
    FLAVOUR_BANDED,     /* the lowest 250 exponents, down among the subnormals */
    FLAVOUR_SPREAD,     /* any finite value; any integer */
    FLAVOUR_TIES,       /* a few small values, both zeros among them */
    FLAVOUR_ZEROS,      /* both zeros, and rarely something else */
    FLAVOUR_RARE,       /* plain, and rarely special */
    FLAVOUR_SPECIAL,    /* NaNs, infinities, subnormals and the type's extremes */
    FLAVOUR_CONSTANT,   /* one special value throughout */
    FLAVOUR_SHIFTING,   /* plain, at a scale that jumps between tiles; then their negatives */
    FLAVOUR_HUGE,       /* floats whose sums overflow; integers of up to 36 bits */
    FLAVOUR_EDGE,       /* a size at which totals change their scale, or integers their way */
    FLAVOUR_TIGHT,      /* huge, and nearly or wholly equal */
    FLAVOUR_END
};

void values_fill(struct random *random, uint64_t address, uint64_t count, uint32_t dtype,
                 enum flavour flavour);

#endif
