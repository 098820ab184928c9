#include "client/ctl/terminal/number.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The value digits * 10^exponent. */
struct decimal {
    uint64_t digits;
    int exponent;
};

static struct decimal decimal_round(double value, int length)
{
    struct text text = text_format("%.*e", length - 1, value);
    struct decimal decimal = {0};
    const char *at = text.chars;
    for (; *at != 'e'; at++)
        if (*at != '.')
            decimal.digits = 10 * decimal.digits + (uint64_t)(*at - '0');
    decimal.exponent = (int)strtol(at + 1, NULL, 10) - (length - 1);
    return decimal;
}

static double decimal_value(struct decimal decimal)
{
    return strtod(text_format("%" PRIu64 "e%d", decimal.digits, decimal.exponent).chars, NULL);
}

/* For a normal number, any shorter answer is the 15-digit one without its trailing zeros. */
static struct decimal decimal_shortest(double value)
{
    for (int length = value < DBL_MIN ? 1 : DBL_DIG; length < DBL_DECIMAL_DIG; length++) {
        struct decimal decimal = decimal_round(value, length);
        if (decimal_value(decimal) == value)
            return decimal;
        /* The gap above a power of two is twice the gap below it, so the next decimal up may also
         * read back as the same number. */
        int exponent;
        decimal.digits++;
        if (frexp(value, &exponent) == 0.5 && decimal_value(decimal) == value)
            return decimal;
    }
    return decimal_round(value, DBL_DECIMAL_DIG);
}

struct text number_real(double value)
{
    static const char zeros[] = "0000000000000000";
    const char *sign = signbit(value) ? "-" : "";
    if (isnan(value))
        return text_format("nan");
    if (isinf(value) || value == 0)
        return text_format("%s%s", sign, value == 0 ? "0.0" : "inf");

    struct decimal decimal = decimal_shortest(fabs(value));
    for (; decimal.digits % 10 == 0; decimal.digits /= 10)
        decimal.exponent++;
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, decimal.digits);
    int point = length + decimal.exponent;
    if (point > 16 || point < -3)
        return text_format("%s%c%s%se%+03d", sign, digits[0], length > 1 ? "." : "", digits + 1,
                           point - 1);
    if (point <= 0)
        return text_format("%s0.%.*s%s", sign, -point, zeros, digits);
    if (point >= length)
        return text_format("%s%s%.*s.0", sign, digits, point - length, zeros);
    return text_format("%s%.*s.%s", sign, point, digits, digits + point);
}

struct text number_element(enum gpuoffload_dtype dtype, const void *elements, uint64_t index)
{
    switch (dtype) {
    case GPUOFFLOAD_BOOL:
        return text_format("%s", ((const uint8_t *)elements)[index] ? "true" : "false");
    case GPUOFFLOAD_INT64:
        return text_format("%" PRId64, ((const int64_t *)elements)[index]);
    case GPUOFFLOAD_UINT64:
        return text_format("%" PRIu64, ((const uint64_t *)elements)[index]);
    default:
        return number_real(((const double *)elements)[index]);
    }
}

struct text number_text(const struct gpuoffload_number *number)
{
    if (number->dtype == GPUOFFLOAD_UINT64)
        return number_element(number->dtype, &number->unsigned_integer, 0);
    return number->dtype == GPUOFFLOAD_INT64 ? number_element(number->dtype, &number->integer, 0)
                                             : number_real(number->real);
}

bool number_is_less(const struct gpuoffload_number *a, const struct gpuoffload_number *b)
{
    if (a->real != b->real || a->dtype == GPUOFFLOAD_FLOAT64 || b->dtype == GPUOFFLOAD_FLOAT64)
        return a->real < b->real;
    /* Integers that round to the same float64 have the same sign. */
    return (a->dtype == GPUOFFLOAD_INT64 ? (uint64_t)a->integer : a->unsigned_integer) <
           (b->dtype == GPUOFFLOAD_INT64 ? (uint64_t)b->integer : b->unsigned_integer);
}

struct text number_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < sizeof units / sizeof *units; unit++)
        bytes /= 1024;
    return text_format("%.*f %s", unit && bytes < 9.95 ? 1 : 0, bytes, units[unit]);
}

bool number_parse_integer(const char *string, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(string, &end, 10);
    return end != string && !*end && !errno;
}

bool number_parse_real(const char *string, double *value)
{
    char *end;
    errno = 0;
    *value = strtod(string, &end);
    bool overflowed = errno == ERANGE && isinf(*value);
    return end != string && !end[strspn(end, " \t\r\n")] && !isnan(*value) && !overflowed;
}

bool number_parse(const char *string, struct gpuoffload_number *number)
{
    *number = (struct gpuoffload_number){GPUOFFLOAD_FLOAT64};
    if (!number_parse_real(string, &number->real))
        return false;
    char *end;
    errno = 0;
    if (number->real < 0)
        number->integer = strtoll(string, &end, 10);
    else
        number->unsigned_integer = strtoull(string, &end, 10);
    if (errno || end[strspn(end, " \t\r\n")])
        return true;
    number->dtype = number->unsigned_integer > INT64_MAX ? GPUOFFLOAD_UINT64 : GPUOFFLOAD_INT64;
    if (number->real >= 0 && number->dtype == GPUOFFLOAD_INT64)
        number->integer = (int64_t)number->unsigned_integer;
    return true;
}
