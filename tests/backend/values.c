#include "tests/backend/values.h"

#include "compute/state.h"

static unsigned float_mantissa_bits(uint32_t dtype)
{
    static const unsigned bits[] = {10, 7, 23, 52};
    return bits[dtype - DTYPE_FLOAT16];
}

static uint64_t float_draw(struct random *random, uint32_t dtype, enum flavour flavour)
{
    unsigned width = 8 * dtype_size(dtype), shift = float_mantissa_bits(dtype);
    uint64_t bits = random_bits(random), unit = UINT64_C(1) << shift;
    uint64_t sign = bits >> 63 << (width - 1), mantissa = bits % unit;
    uint64_t top = (UINT64_C(1) << (width - 1 - shift)) - 1, one = top / 2, infinity = top * unit;
    const uint64_t specials[] = {0,
                                 1,
                                 unit - 1,
                                 one * unit,
                                 infinity - 1,
                                 infinity,
                                 infinity + 1,
                                 infinity | unit / 2 | mantissa};
    switch (flavour) {
    case FLAVOUR_PLAIN:
        return sign | random_between(random, one - 14, one + 6) * unit | mantissa;
    case FLAVOUR_CANCELLING:
        return sign | random_between(random, one < 40 ? 0 : one - 40, one + 6) * unit | mantissa;
    case FLAVOUR_BANDED:
        return sign | random_between(random, 0, top < 300 ? top - 1 : 250) * unit | mantissa;
    case FLAVOUR_SPREAD:
        return sign | random_between(random, 0, top - 1) * unit | mantissa;
    case FLAVOUR_HUGE:
        return sign | random_between(random, top - 8, top - 1) * unit | mantissa;
    case FLAVOUR_TIES:
        return sign | (bits % 4 ? (one + bits % 4 - 1) * unit : 0);
    case FLAVOUR_ZEROS:
        return sign;
    default:
        return sign | specials[random_between(random, 0, 7)];
    }
}

static uint64_t integer_draw(struct random *random, uint32_t dtype, enum flavour flavour)
{
    uint64_t bits = random_bits(random), below_zero = dtype_least(dtype) != 0;
    const uint64_t specials[] = {0, 1, dtype_least(dtype), dtype_greatest(dtype),
                                 dtype_greatest(dtype) - 1};
    switch (flavour) {
    case FLAVOUR_PLAIN:
    case FLAVOUR_CANCELLING:
        return dtype == DTYPE_BOOL ? bits % 2 : bits % 128 - 64 * below_zero;
    case FLAVOUR_BANDED:
    case FLAVOUR_SPREAD:
        return bits;
    case FLAVOUR_HUGE:
        return bits % (UINT64_C(1) << (36 + below_zero)) - (below_zero << 36);
    case FLAVOUR_TIES:
        return bits % 4 - 2 * below_zero;
    case FLAVOUR_ZEROS:
        return 0;
    default:
        return specials[bits % 5];
    }
}

static uint64_t value_draw(struct random *random, uint32_t dtype, enum flavour flavour)
{
    if (flavour == FLAVOUR_SHIFTING)
        flavour = FLAVOUR_PLAIN;
    if (flavour == FLAVOUR_RARE)
        flavour = random_one_in(random, 700) ? FLAVOUR_SPECIAL : FLAVOUR_PLAIN;
    if (flavour == FLAVOUR_ZEROS && random_one_in(random, 3000))
        flavour = FLAVOUR_TIES;
    return dtype_is_float(dtype) ? float_draw(random, dtype, flavour)
                                 : integer_draw(random, dtype, flavour);
}

/* Makes the upper half the negatives of the lower, and shuffles them all. */
static void floats_cancel(struct random *random, uint64_t address, uint64_t count, uint32_t size)
{
    for (uint64_t i = 0; i < count / 2; i++)
        element_write(address + (count - 1 - i) * size, size,
                      element_read(address + i * size, size) ^ UINT64_C(1) << (8 * size - 1));
    for (uint64_t i = 1; i < count; i++) {
        uint64_t here = address + i * size, there = address + random_between(random, 0, i) * size;
        uint64_t raw = element_read(here, size);
        element_write(here, size, element_read(there, size));
        element_write(there, size, raw);
    }
}

/* Every value meets its negative in another tile, so all that an exact sum loses will show. */
static void floats_shift(struct random *random, uint64_t address, uint64_t count, uint32_t dtype)
{
    uint32_t size = dtype_size(dtype);
    uint64_t scale = 0, sign = UINT64_C(1) << (8 * size - 1);
    for (uint64_t i = 0; i < count / 2; i++) {
        if (i % TILE_LENGTH == 0 && random_one_in(random, 2))
            scale = random_between(random, 0, random_one_in(random, 2) ? 8 : 100);
        uint64_t raw =
            element_read(address + i * size, size) + (scale << float_mantissa_bits(dtype));
        element_write(address + i * size, size, raw);
        element_write(address + (count - 1 - i) * size, size, raw ^ sign);
    }
}

/* The lowest `varied` bits of each element are random, and those above are the same in all. */
static void values_vary(struct random *random, uint64_t address, uint64_t count, uint32_t size,
                        uint64_t common, uint64_t varied)
{
    for (uint64_t i = 0; i < count; i++)
        element_write(address + i * size, size, common ^ (random_bits(random) & varied));
}

static void values_fill_at_edge(struct random *random, uint64_t address, uint64_t count,
                                uint32_t dtype)
{
    static const int exponents[] = {-1021, -540, -456, -450, -398, -390, 392,
                                    436,   446,  494,  512,  996,  1014};
    uint64_t common = 0, varied = UINT64_MAX >> random_between(random, 20, 33);
    if (dtype == DTYPE_INT64 && random_one_in(random, 2))
        common = UINT64_MAX;
    if (dtype == DTYPE_FLOAT64) {
        common = (uint64_t)(1023 + exponents[random_between(random, 0, 12)]) << 52;
        varied = UINT64_MAX >> 10 | (random_one_in(random, 2) ? SIGN_BIT : 0);
    }
    values_vary(random, address, count, dtype_size(dtype), common, varied);
}

static void values_fill_tight(struct random *random, uint64_t address, uint64_t count,
                              uint32_t dtype)
{
    uint64_t common = random_bits(random) >> random_between(random, 0, 32);
    if (dtype == DTYPE_FLOAT64)
        common = random_between(random, 1023 + 495, 2046) << 52 | random_bits(random) >> 12;
    uint64_t varied = (UINT64_C(1) << random_between(random, 0, 44)) - 1;
    values_vary(random, address, count, dtype_size(dtype), common,
                random_one_in(random, 4) ? 0 : varied);
}

void values_fill(struct random *random, uint64_t address, uint64_t count, uint32_t dtype,
                 enum flavour flavour)
{
    if (flavour == FLAVOUR_EDGE || flavour == FLAVOUR_TIGHT) {
        (flavour == FLAVOUR_EDGE ? values_fill_at_edge : values_fill_tight)(random, address, count,
                                                                            dtype);
        return;
    }
    uint32_t size = dtype_size(dtype);
    uint64_t constant = value_draw(random, dtype, FLAVOUR_SPECIAL);
    for (uint64_t i = 0; i < count; i++)
        element_write(address + i * size, size,
                      flavour == FLAVOUR_CONSTANT ? constant : value_draw(random, dtype, flavour));
    if (flavour == FLAVOUR_SHIFTING && dtype >= DTYPE_FLOAT32)
        floats_shift(random, address, count, dtype);
    for (uint64_t i = 0; flavour == FLAVOUR_CANCELLING && dtype_is_float(dtype) && i < count;
         i += TILE_LENGTH)
        floats_cancel(random, address + i * size, count - i < TILE_LENGTH ? count - i : TILE_LENGTH,
                      size);
}
