/* Which GPUs the administrator asked for, by index or by the start of a UUID. */
#ifndef CUDA_CHOSEN_GPUS_H
#define CUDA_CHOSEN_GPUS_H

#include "cuda/gpu.h"

/*
 * Lists in `chosen` the GPUs that `selection` names, in its order and once each, or all of them
 * for NULL. Returns how many, or -EINVAL.
 */
int gpus_choose(const char *selection, const struct gpu *gpus, uint32_t count, uint32_t *chosen,
                struct error *error);

#endif
