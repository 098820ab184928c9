/* Numbers and sizes as people write and read them. */
#ifndef DAEMON_RUNTIME_SIZE_TEXT_H
#define DAEMON_RUNTIME_SIZE_TEXT_H

#include <stdint.h>

#include "base/error.h"

#define SIZE_UNLIMITED UINT64_MAX

/* A limit whose meaning can wait until the devices are known. */
struct size_limit {
    uint64_t value;
    double percent; /* used instead when it is above 0 */
};

struct size_text {
    char text[48];
};

/* "512M", "2 GiB", "1.5g", "4096", "25%" or "unlimited". Every unit is a power of 1,024. */
int size_limit_parse(const char *text, struct size_limit *amount, struct error *error);

/* A whole number from `least` to `greatest`. */
int whole_number_parse(const char *text, unsigned base, uint64_t least, uint64_t greatest,
                       uint64_t *number, struct error *error);

uint64_t size_limit_resolve(struct size_limit amount, uint64_t whole);

/* "1000 bytes" or "1572864 bytes (1.5 MiB)". */
struct size_text size_describe(uint64_t bytes);

static inline uint64_t size_round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}

#endif
