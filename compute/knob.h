/*
 * Knobs are the run-time values of a device that the tuner may turn. None changes a bit of any
 * result, and a knob's range is narrow enough that slices stay short at every value in it.
 */
#ifndef COMPUTE_KNOB_H
#define COMPUTE_KNOB_H

#include <stdbool.h>
#include <stdint.h>

#define MAX_KNOBS 4
#define MAX_CANDIDATES 8

struct knob {
    const char *name;
    uint64_t initial; /* the default, or what the configuration has fixed */
    /* The candidates are `least` and its doublings, MAX_CANDIDATES at most. */
    uint64_t least, greatest;
    bool is_fixed;

    /* The jobs that feel it: `probe_sizes` sizes, each half of the one before. */
    bool probes_host;
    uint32_t probe_sizes;
    uint64_t probe_bytes;
};

/* In the order of the device's knobs. 0 stands for `initial`; any other value is in range. */
struct knob_values {
    uint64_t of[MAX_KNOBS];
};

static inline uint64_t knob_resolve(const struct knob *knob, uint64_t value)
{
    return value && !knob->is_fixed ? value : knob->initial;
}

#endif
