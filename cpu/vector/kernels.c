/* The vector loops for one instruction set, which the build names in KERNELS and KERNELS_NAME. */
#include "cpu/kernels.h"

#include "cpu/vector/across.h"
#include "cpu/vector/along.h"

const struct kernels KERNELS = {
    .name = KERNELS_NAME,
    .lanes = LANES,
    .sum_tile = sum_tile,
    .reduce_along = reduce_along,
    .reduce_across = reduce_across,
    .finish_sums = finish_sums,
    .histogram = &HISTOGRAM_LOOPS(KERNELS),
};
