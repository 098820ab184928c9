/* Chooses the edges of a histogram's equal bins as NumPy 2 does. */
#ifndef CLIENT_LIBRARY_WORK_EQUAL_BINS_H
#define CLIENT_LIBRARY_WORK_EQUAL_BINS_H

#include <gpuoffload.h>

#include "proto/wire.h"

/* Fills in the request's range. Failures are reported; a bad destination is left to the daemon. */
int equal_bins_describe(WireHistogram *request, uint32_t source_dtype,
                        const struct gpuoffload_view *destination,
                        const struct gpuoffload_histogram_options *options);

#endif
