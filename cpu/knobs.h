/* What the tuner may turn on the CPU, and what those values mean for one job. */
#ifndef CPU_KNOBS_H
#define CPU_KNOBS_H

#include "compute/backend.h"
#include "cpu/strategy.h"

/* These take options with the number of threads filled in. */

void knobs_describe(struct device_info *info, const struct backend_options *options);

struct cpu_settings knobs_settings(const struct knob_values *values,
                                   const struct backend_options *options, const struct job *job);

/* A job that is a single slice with these settings runs on the event loop. */
struct cpu_settings knobs_inline_settings(const struct knob_values *values);

#endif
