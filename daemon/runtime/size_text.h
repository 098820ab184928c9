/* Reads and writes numbers and sizes as people spell them. */
#ifndef DAEMON_RUNTIME_SIZE_TEXT_H
#define DAEMON_RUNTIME_SIZE_TEXT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define SIZE_UNLIMITED UINT64_MAX

/* A number of bytes, or a percentage of a total that is known only once the devices are open. */
struct size_limit {
    uint64_t value;
    double percent;    /* used instead when it is above 0 */
    bool is_automatic; /* The daemon chooses; `value` is then SIZE_UNLIMITED. */
    int line;          /* of the configuration file that set it, or 0 */
};

struct size_text {
    char text[48];
};

/* Reads a size such as "512M", "2 GiB", "1.5g", "4096", "25%" or "unlimited". Every unit is a power
 * of 1,024. */
int size_limit_parse(const char *text, struct size_limit *limit, struct error *error);

/* Reads a whole number from `least` to `greatest`. */
int whole_number_parse(const char *text, unsigned base, uint64_t least, uint64_t greatest,
                       uint64_t *number, struct error *error);

uint64_t size_limit_resolve(struct size_limit limit, uint64_t whole);

/* Gives text such as "1000 bytes" or "1572864 bytes (1.5 MiB)". */
struct size_text size_describe(uint64_t bytes);

static inline uint64_t size_round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}

#endif
