/* Tells whether a kernel may estimate an element's bin in float32. */
#ifndef CUDA_BIN_ESTIMATE_H
#define CUDA_BIN_ESTIMATE_H

#include "compute/histogram.h"

/*
 * Rounding an element or the lower end to float32 moves it by at most 2^-24 of the range's greater
 * end, which is then a sixteenth of a bin. An edge drifts by at most a quarter. The other roundings
 * are far smaller, and none overflows.
 */
static inline bool bins_can_be_estimated(const struct binning *binning)
{
    double magnitude = fmax(fabs(binning->first), fabs(binning->last));
    return !binning->edges && binning->scale >= 0x1p-100 && binning->scale <= 0x1p100 &&
           magnitude * binning->scale <= 0x1p20 && magnitude <= 0x1p100;
}

#endif
