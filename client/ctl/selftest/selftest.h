/* The device under test, and the count of its cases and failures. The other files of this folder
 * share it. */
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

#define SELFTEST_SMALL_BYTES (UINT64_C(256) << 10)

/* This is more than a GPU takes from host memory in one slice. */
#define SELFTEST_LARGE_BYTES ((UINT64_C(16) << 20) + SELFTEST_SMALL_BYTES)

/* The range of equal bins, which some of the input is outside. */
#define SELFTEST_BINS_LOW (-9.0)
#define SELFTEST_BINS_HIGH 11.0

/* Prints one line at once, with unsafe characters escaped. */
void selftest_print(struct text line);

/* Counts a case. Unless `problem` is empty, prints that it failed. */
void selftest_record(struct selftest *test, struct text name, struct text problem);

/* Records the library's error. Ends the program if the daemon is gone or the device is stuck. */
void selftest_record_error(struct selftest *test, struct text name, int status);

#endif
