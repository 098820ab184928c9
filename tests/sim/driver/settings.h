/* The GPUOFFLOAD_SIM_* variables (see docs/internals/simulated-driver.md), and the statistics. */
#ifndef TESTS_SIM_DRIVER_SETTINGS_H
#define TESTS_SIM_DRIVER_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

/* Fires at the Nth occasion ("N"), from then on ("N+"), or while a file exists ("/path"). */
struct trigger {
    const char *name, *path;
    uint64_t first, last, occasions;
};

struct settings {
    uint64_t seed, devices, memory_mib, multiprocessors, capability, driver_version;
    uint64_t delay_us, queue_depth, forbid_main_thread, stub, init_error, unusable_device;
    uint64_t kernel_us, float64_ratio;
    uint64_t pin_error, pin_error_sticks, host_addresses, host_page_tables, integrated;
    const char *statistics, *pin_release;
    struct trigger out_of_memory, launch_out_of_memory, pin_fail, pin_hold, unpin_hold;
    struct trigger fault, hang, corrupt_kernel, corrupt_copy;
};

extern struct settings settings;

void settings_read(void);

/* The most shared memory that a kernel can ask for, by the compute capability. */
uint32_t settings_shared_bytes(void);

/* Counts one occasion. The caller holds the driver's lock. */
bool trigger_fires(struct trigger *trigger);

void statistics_append(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
