/*
 * How fast a device has lately got through its bytes. The daemon keeps this so that one status can
 * tell it, where a client would have to ask twice and wait in between.
 */
#ifndef DAEMON_DEVICE_THROUGHPUT_H
#define DAEMON_DEVICE_THROUGHPUT_H

#include <stdint.h>

#define THROUGHPUT_PERIOD_NS (UINT64_C(1) << 27)

struct throughput {
    uint64_t period;              /* the latest in which anything was counted */
    uint64_t bytes, bytes_before; /* in that period, and in the one before it */
};

static inline void throughput_add(struct throughput *throughput, uint64_t bytes, uint64_t now_ns)
{
    uint64_t period = now_ns / THROUGHPUT_PERIOD_NS;
    if (period > throughput->period)
        *throughput = (struct throughput){period, 0,
                                          period == throughput->period + 1 ? throughput->bytes : 0};
    throughput->bytes += bytes;
}

/* Returns bytes a second, over this period so far and all of the one before. */
static inline double throughput_rate(struct throughput throughput, uint64_t now_ns)
{
    throughput_add(&throughput, 0, now_ns);
    double seconds = (double)(THROUGHPUT_PERIOD_NS + now_ns % THROUGHPUT_PERIOD_NS) / 1e9;
    return (double)(throughput.bytes + throughput.bytes_before) / seconds;
}

#endif
