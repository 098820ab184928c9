#include "cpu/knobs.h"

#include <stdio.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

enum {
    KNOB_SLICE,
    KNOB_SHARE,
    KNOB_INLINE,
    KNOB_PREFETCHER,
    KNOB_END
};

static const struct knob knobs[KNOB_END] = {
    /* By default about a tenth of a millisecond of one core's time. */
    [KNOB_SLICE] = {"slice_bytes", MIB, 256 * KIB, 4 * MIB, .probe_bytes = 512 * MIB,
                    .probe_sizes = 1},
    /* The least that is worth waking another thread for. */
    [KNOB_SHARE] = {"share_bytes", MIB, 64 * KIB, 4 * MIB, .probe_bytes = 4 * MIB,
                    .probe_sizes = 6},
    /* A few microseconds. */
    [KNOB_INLINE] = {"inline_bytes", 32 * KIB, 8 * KIB, BACKEND_MAX_INLINE_BYTES,
                     .probe_bytes = 128 * KIB, .probe_sizes = 5},
    /* Its default depends on the CPU. */
    [KNOB_PREFETCHER] = {"prefetcher", 0, PREFETCHER_HARDWARE, PREFETCHER_QUARTERS,
                         .probe_bytes = 512 * MIB, .probe_sizes = 1},
};

/* Zen 4 keeps more lines on their way by itself than prefetch instructions can. Zen 3, which is of
 * the same family, reads quarters a tenth faster than one run, and Zen 5 a tenth slower. */
static enum prefetcher prefetcher_default(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_is("amdfam19h"))
        return __builtin_cpu_supports("avx512f") ? PREFETCHER_HARDWARE : PREFETCHER_QUARTERS;
#endif
    return PREFETCHER_SOFTWARE;
}

void knobs_describe(struct device_info *info, const struct backend_options *options)
{
    snprintf(info->build, sizeof info->build, GPUOFFLOAD_VERSION_TEXT ", compiler %.24s",
             __VERSION__);
    info->knob_count = KNOB_END;
    memcpy(info->knobs, knobs, sizeof knobs);
    info->knobs[KNOB_PREFETCHER].initial = prefetcher_default();
    for (int i = KNOB_SLICE; i <= KNOB_SHARE && options->slice_bytes; i++) {
        info->knobs[i].initial = options->slice_bytes;
        info->knobs[i].is_fixed = true;
    }
}

static uint64_t value_of(const struct knob_values *values, int knob)
{
    return knob_resolve(&knobs[knob], values->of[knob]);
}

/* A job with less than a full slice for each thread is cut finer, down to the share. */
static uint64_t slice_bytes_choose(const struct knob_values *values,
                                   const struct backend_options *options, const struct job *job)
{
    if (options->slice_bytes)
        return options->slice_bytes;
    uint64_t slice = value_of(values, KNOB_SLICE), share = value_of(values, KNOB_SHARE);
    if (share >= slice || options->threads == 1)
        return slice;
    uint32_t size = dtype_size(job->source.dtype ? job->source.dtype : job->destination.dtype);
    uint64_t bytes;
    if (__builtin_mul_overflow(job->walk.count, job->offsets.dtype ? 1 : job->rows.count, &bytes) ||
        __builtin_mul_overflow(bytes, size, &bytes))
        return slice;
    return lesser(slice, greater(share, bytes / options->threads));
}

static enum prefetcher prefetcher_choose(const struct knob_values *values)
{
    uint64_t value = values->of[KNOB_PREFETCHER];
    return value ? (enum prefetcher)value : prefetcher_default();
}

struct cpu_settings knobs_inline_settings(const struct knob_values *values)
{
    return (struct cpu_settings){value_of(values, KNOB_INLINE), 1, prefetcher_choose(values)};
}

struct cpu_settings knobs_settings(const struct knob_values *values,
                                   const struct backend_options *options, const struct job *job)
{
    return (struct cpu_settings){slice_bytes_choose(values, options, job), options->threads,
                                 prefetcher_choose(values)};
}
