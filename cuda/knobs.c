#include "cuda/knobs.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/arithmetic.h"

enum {
    KNOB_DEVICE_SLICE,
    KNOB_HOST_SLICE,
    KNOB_WARPS,
    KNOB_END
};

/* A slice can at most double, and is timed on jobs of two such slices. */
static struct knob slice_knob(const char *name, uint64_t bytes, bool is_fixed, bool probes_host)
{
    return (struct knob){.name = name,
                         .initial = bytes,
                         .least = bytes / 4,
                         .greatest = 2 * bytes,
                         .is_fixed = is_fixed,
                         .probes_host = probes_host,
                         .probe_sizes = 1,
                         .probe_bytes = 4 * bytes};
}

void gpu_describe_knobs(struct gpu *gpu, bool slices_are_fixed)
{
    const struct tuning *tuning = &gpu->tuning;
    struct device_info *info = &gpu->info;
    uint64_t host_bytes =
        slices_are_fixed ? lesser(tuning->host_bytes, tuning->slice_bytes) : tuning->host_bytes;
    snprintf(info->build, sizeof info->build, "fatbin %016" PRIx64, kernel_image_digest());
    info->knob_count = KNOB_END;
    info->knobs[KNOB_DEVICE_SLICE] =
        slice_knob("device_slice_bytes", tuning->slice_bytes, slices_are_fixed, false);
    info->knobs[KNOB_HOST_SLICE] =
        slice_knob("host_slice_bytes", host_bytes, slices_are_fixed, true);
    info->knobs[KNOB_WARPS] = (struct knob){"warps",
                                            tuning->warps,
                                            tuning->warps / 8,
                                            8 * tuning->warps,
                                            .probe_bytes = tuning->device_bytes,
                                            .probe_sizes = 6};
}

struct tuning gpu_tuning(const struct gpu *gpu, const struct knob_values *values)
{
    const struct knob *knobs = gpu->info.knobs;
    struct tuning tuning = gpu->tuning;
    tuning.warps = knob_resolve(&knobs[KNOB_WARPS], values->of[KNOB_WARPS]);
    if (!knobs[KNOB_DEVICE_SLICE].is_fixed) {
        tuning.slice_bytes = tuning.device_bytes =
            knob_resolve(&knobs[KNOB_DEVICE_SLICE], values->of[KNOB_DEVICE_SLICE]);
        tuning.host_bytes = knob_resolve(&knobs[KNOB_HOST_SLICE], values->of[KNOB_HOST_SLICE]);
    }
    return tuning;
}
