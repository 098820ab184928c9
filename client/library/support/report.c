#include "client/library/support/report.h"

#include <gpuoffload.h>

struct error *thread_error(void)
{
    static _Thread_local struct error error;
    return &error;
}

const char *gpuoffload_error(void)
{
    return thread_error()->message;
}
