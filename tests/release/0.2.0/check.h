/* A stored program stands alone, so that no later change to the tests' helpers can alter it. */
#pragma once

#include <err.h>
#include <gpuoffload.h>

#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0                                                                         \
                 : errx(1, "line %d: not %s: %s", __LINE__, #condition, gpuoffload_error()))
#define CHECK(call) EXPECT((call) >= 0)

#define EVERY_OP (2 * GPUOFFLOAD_DOT - 1)
