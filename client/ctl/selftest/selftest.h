/*
 * The self-test. selftest.c runs the command, selftest_cases.c lists what to try,
 * selftest_compare.c tries one case on a GPU and on the CPU, and selftest_known.c holds a device
 * to answers that are known in advance.
 */
#ifndef CLIENT_CTL_SELFTEST_SELFTEST_H
#define CLIENT_CTL_SELFTEST_SELFTEST_H

#include "client/ctl/session/session.h"
#include "client/ctl/terminal/text.h"

/* One device under test. Every case reads one input buffer and writes one output buffer. */
struct selftest {
    int device, timeout_ms;
    struct gpuoffload_stream *stream, *cpu_stream;
    struct gpuoffload_buffer *host_input, *host_output, *cpu_output;
    struct gpuoffload_buffer *device_input, *device_output;
    unsigned case_count, failure_count;
};

enum selftest_kind {
    SELFTEST_REDUCE,
    SELFTEST_HISTOGRAM,
    SELFTEST_COPY,
    SELFTEST_FILL,
};

/* Its views are of host_input and host_output; they are moved to where the case runs. */
struct selftest_case {
    enum selftest_kind kind;
    bool reads_host, writes_host;
    struct gpuoffload_view source, destination;
    struct gpuoffload_view second; /* of dot, or a histogram's weights */
    struct gpuoffload_view mask, segments, edges;
    uint32_t ops, flags;
    int32_t axis;
    uint64_t rows;  /* results that a reduction writes for each operation; 0 to return them */
    uint64_t value; /* of a fill */
    bool is_large;  /* it may write all of the output, not just SELFTEST_SMALL_BYTES */
};

#define SELFTEST_SMALL_BYTES (UINT64_C(256) << 10)

/* More than a GPU takes from host memory in one slice. */
#define SELFTEST_LARGE_BYTES ((UINT64_C(16) << 20) + SELFTEST_SMALL_BYTES)

/* The range of equal bins, which some of the input is outside. */
#define SELFTEST_BINS_LOW (-9.0)
#define SELFTEST_BINS_HIGH 11.0

uint64_t selftest_input_bytes(void);
void selftest_input_make(void *memory);

void selftest_run_known(struct selftest *test);
void selftest_run_cases(struct selftest *test);
void selftest_compare(struct selftest *test, struct text name, struct selftest_case trial);

/* Counts a case. Unless `problem` is empty, prints that it failed. */
void selftest_record(struct selftest *test, struct text name, struct text problem);

/* Records the library's error. Ends the program if the daemon is gone or the device is stuck. */
void selftest_record_error(struct selftest *test, struct text name, int status);

#endif
