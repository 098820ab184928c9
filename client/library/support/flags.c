#include "client/library/support/flags.h"

#include "client/library/support/report.h"

int flags_refuse(uint32_t others, const char *what)
{
    if (others & ~(uint32_t)(REDUCE_FLAGS | SUBMIT_FLAGS))
        return report(-EOPNOTSUPP, "%s %#x are unknown to libgpuoffload %s", what, others,
                      GPUOFFLOAD_VERSION_TEXT);
    return report(-EINVAL, "the %s include %#x, which belongs in the `flags` of %s", what, others,
                  others & REDUCE_FLAGS ? "a reduction's or a histogram's options"
                                        : "struct gpuoffload_submit");
}
