#ifndef BENCH_GPU_GRID_REPORT_H
#define BENCH_GPU_GRID_REPORT_H

#include "bench/gpu/campaign.h"

/* Prints the heat map, the worst cases and the median of those that were timed, if any were. */
void grid_report(const struct campaign *campaign);

#endif
