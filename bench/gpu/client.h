/* This process's connection to a daemon whose default device is a GPU. Failures end the process. */
#ifndef BENCH_GPU_CLIENT_H
#define BENCH_GPU_CLIENT_H

#include <gpuoffload.h>

struct gpuoffload *client_connect(void);

/* Takes the status of a call to the library. */
void client_check(int status);

/* If it is, nothing that the process times may be shown. */
bool client_gpu_is_simulated(const struct gpuoffload *gpu);

#endif
