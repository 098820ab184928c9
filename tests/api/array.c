#include "tests/api/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool dtype_is_floating(enum gpuoffload_dtype dtype)
{
    return dtype >= GPUOFFLOAD_FLOAT16;
}

static bool dtype_is_signed(enum gpuoffload_dtype dtype)
{
    return dtype >= GPUOFFLOAD_INT8 && dtype <= GPUOFFLOAD_INT64;
}

static int dtype_bits(enum gpuoffload_dtype dtype)
{
    return 8 * (int)gpuoffload_dtype_size(dtype);
}

enum gpuoffload_dtype dtype_random(struct random *random)
{
    return (enum gpuoffload_dtype)random_between(random, GPUOFFLOAD_BOOL, GPUOFFLOAD_FLOAT64);
}

long double dtype_highest(enum gpuoffload_dtype dtype)
{
    if (dtype_is_floating(dtype))
        return INFINITY;
    return dtype == GPUOFFLOAD_BOOL ? 1 : ldexpl(1, dtype_bits(dtype) - dtype_is_signed(dtype)) - 1;
}

long double dtype_lowest(enum gpuoffload_dtype dtype)
{
    return dtype_is_floating(dtype) || dtype_is_signed(dtype) ? -dtype_highest(dtype) - 1 : 0;
}

struct array array_new(struct client *client, int place, enum gpuoffload_dtype dtype, uint32_t rank,
                       const uint64_t *shape)
{
    uint64_t size = gpuoffload_dtype_size(dtype), offset = client->shift * size;
    for (uint32_t axis = 0; axis < rank; axis++)
        size *= shape[axis];
    struct gpuoffload_buffer *buffer = client_buffer(client, place, offset + size);
    struct array array = {gpuoffload_array(buffer, dtype, rank, shape),
                          client_allocate(client, offset + size)};
    array.view.offset = offset;
    return array;
}

struct array vector_new(struct client *client, int place, enum gpuoffload_dtype dtype,
                        uint64_t count)
{
    return array_new(client, place, dtype, 1, &count);
}

struct array vector_of(struct client *client, int place, enum gpuoffload_dtype dtype,
                       uint64_t count, const long double *values)
{
    struct array vector = vector_new(client, place, dtype, count);
    for (uint64_t i = 0; i < count; i++)
        array_set(&vector, i, values[i]);
    array_store(client, &vector);
    return vector;
}

/* Gives the view strides, and returns how many elements they span. */
static uint64_t view_scatter(struct gpuoffload_view *view, struct random *random)
{
    uint32_t order[GPUOFFLOAD_MAX_RANK] = {0};
    bool plain = random_one_in(random, 3);
    for (uint32_t i = 0; i < view->rank; i++) {
        uint32_t other = plain ? i : (uint32_t)random_between(random, 0, i);
        order[i] = order[other];
        order[other] = view->rank - 1 - i;
    }
    uint64_t size = gpuoffload_dtype_size(view->dtype), span = 1;
    for (uint32_t i = 0; i < view->rank; i++) {
        uint64_t length = view->shape[order[i]] ? view->shape[order[i]] : 1;
        if (!plain && random_one_in(random, 3))
            span += random_between(random, 1, 2);
        view->strides[order[i]] = (int64_t)(span * size);
        if (!plain && random_one_in(random, 4)) {
            view->strides[order[i]] *= -1;
            view->offset += (length - 1) * span * size;
        }
        span *= length;
    }
    return span;
}

struct array array_scattered(struct client *client, enum gpuoffload_dtype dtype, uint32_t rank,
                             const uint64_t *shape)
{
    struct random *random = &client->random;
    struct gpuoffload_view view = gpuoffload_array(NULL, dtype, rank, shape);
    uint64_t span = view_scatter(&view, random), size = gpuoffload_dtype_size(dtype);
    uint64_t before = random_one_in(random, 2) ? 0 : random_between(random, 1, 40);
    uint64_t total = before + span + random_between(random, 0, 3);
    struct array array = vector_new(client, client_any_place(client), dtype, total);
    memset(array.mirror, 0x7b, gpuoffload_buffer_size(array.view.buffer));
    array_store(client, &array);
    view.buffer = array.view.buffer;
    view.offset += array.view.offset + before * size;
    array.view = view;
    return array;
}

struct array array_slice(struct array array, uint32_t axis, uint64_t start, uint64_t count,
                         int64_t step)
{
    array.view = gpuoffload_slice(array.view, axis, start, count, step);
    return array;
}

struct array array_index(struct array array, uint32_t axis, uint64_t index)
{
    array.view = gpuoffload_index(array.view, axis, index);
    return array;
}

struct array array_broadcast(struct array array, const struct array *like)
{
    struct gpuoffload_view narrow = array.view;
    uint32_t added = like->view.rank - narrow.rank;
    array.view.rank = like->view.rank;
    for (uint32_t axis = 0; axis < array.view.rank; axis++) {
        bool stretched = axis < added || narrow.shape[axis - added] == 1;
        array.view.shape[axis] = like->view.shape[axis];
        array.view.strides[axis] = stretched ? 0 : narrow.strides[axis - added];
    }
    return array;
}

uint64_t array_count(const struct array *array)
{
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < array->view.rank; axis++)
        count *= array->view.shape[axis];
    return count;
}

unsigned char *array_element(const struct array *array, uint64_t index)
{
    const struct gpuoffload_view *view = &array->view;
    int64_t offset = (int64_t)view->offset;
    for (uint32_t axis = view->rank; axis-- > 1; index /= view->shape[axis])
        offset += (int64_t)(index % view->shape[axis]) * view->strides[axis];
    return array->mirror + offset + (view->rank ? (int64_t)index * view->strides[0] : 0);
}

static float half_decode(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float value = ldexpf((float)(exponent ? 1024 + fraction : 2 * fraction), exponent - 25);
    if (exponent == 31)
        value = fraction ? NAN : INFINITY;
    return bits >> 15 ? -value : value;
}

static uint16_t half_encode(float value)
{
    unsigned sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value))
        return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
    int exponent = fabsf(value) < 0x1p-14f ? -14 : ilogbf(value);
    return (uint16_t)(sign + (unsigned)(exponent + 14) * 1024 +
                      (unsigned)ldexpf(fabsf(value), 10 - exponent));
}

/* An element in the low bytes of a word, on a little-endian machine. */
union element {
    uint64_t bits;
    float single;
    double real;
};

/* A memcpy() of a constant size is one instruction, and several times as fast as a call. */
static void element_copy(void *to, const void *from, size_t size)
{
    if (size == 8)
        memcpy(to, from, 8);
    else if (size == 4)
        memcpy(to, from, 4);
    else if (size == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, 1);
}

long double array_get(const struct array *array, uint64_t index)
{
    enum gpuoffload_dtype dtype = array->view.dtype;
    union element element = {0};
    size_t size = gpuoffload_dtype_size(dtype), unused = 64 - 8 * size;
    element_copy(&element, array_element(array, index), size);
    switch (dtype) {
    case GPUOFFLOAD_BOOL:
        return element.bits != 0;
    case GPUOFFLOAD_FLOAT16:
        return half_decode((uint16_t)element.bits);
    case GPUOFFLOAD_BFLOAT16:
        element.bits <<= 16;
        return element.single;
    case GPUOFFLOAD_FLOAT32:
        return element.single;
    case GPUOFFLOAD_FLOAT64:
        return element.real;
    default:
        if (dtype_is_signed(dtype))
            return (int64_t)(element.bits << unused) >> unused;
        return element.bits;
    }
}

void array_set(const struct array *array, uint64_t index, long double value)
{
    enum gpuoffload_dtype dtype = array->view.dtype;
    union element element = {0};
    if (dtype == GPUOFFLOAD_FLOAT64)
        element.real = (double)value;
    else if (dtype == GPUOFFLOAD_FLOAT16)
        element.bits = half_encode((float)value);
    else if (dtype_is_floating(dtype))
        element.single = (float)value;
    else
        element.bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    if (dtype == GPUOFFLOAD_BFLOAT16)
        element.bits >>= 16;
    element_copy(array_element(array, index), &element, gpuoffload_dtype_size(dtype));
}

void array_set_all(const struct array *array, long double value)
{
    for (uint64_t i = 0, count = array_count(array); i < count; i++)
        array_set(array, i, value);
}

void array_assign(const struct array *destination, const struct array *source)
{
    size_t size = gpuoffload_dtype_size(source->view.dtype);
    for (uint64_t i = 0, count = array_count(source); i < count; i++)
        element_copy(array_element(destination, i), array_element(source, i), size);
}

void array_randomize(const struct array *array, struct random *random)
{
    enum gpuoffload_dtype dtype = array->view.dtype;
    unsigned width = random_one_in(random, 4) ? 3 : dtype_bits(dtype) < 64 ? 64 : 38;
    bool is_signed = dtype_lowest(dtype) < 0;
    for (uint64_t i = 0, count = array_count(array); i < count; i++) {
        int64_t bits = (int64_t)random_bits(random);
        if (dtype_is_floating(dtype) && width > 3)
            array_set(array, i, (double)bits * 0x1p-68 * (1 << (bits & 15)));
        else if (is_signed)
            array_set(array, i, bits >> (64 - width));
        else if (dtype == GPUOFFLOAD_BOOL)
            array_set(array, i, bits < 0 ? bits & 255 : 0);
        else
            array_set(array, i, (uint64_t)bits >> (64 - width));
    }
}

void array_store(struct client *client, const struct array *array)
{
    struct gpuoffload_buffer *buffer = array->view.buffer;
    assert_ok(gpuoffload_upload(client->stream, buffer, 0, array->mirror,
                                gpuoffload_buffer_size(buffer)));
}

void array_load(struct client *client, const struct array *array)
{
    struct gpuoffload_buffer *buffer = array->view.buffer;
    assert_ok(gpuoffload_download(client->stream, buffer, 0, array->mirror,
                                  gpuoffload_buffer_size(buffer)));
}

void assert_mirrored(struct client *client, const struct array *array)
{
    uint64_t size = gpuoffload_buffer_size(array->view.buffer);
    struct array actual = {array->view, client_allocate(client, size)};
    array_load(client, &actual);
    for (uint64_t i = 0; i < size; i++)
        if (actual.mirror[i] != array->mirror[i])
            fail_test("byte %" PRIu64 " of %" PRIu64 " is %#x instead of %#x", i, size,
                      actual.mirror[i], array->mirror[i]);
}

void assert_holds(struct client *client, const struct array *array, uint64_t count,
                  const long double *values)
{
    assert_int_equal(array_count(array), count);
    array_load(client, array);
    for (uint64_t i = 0; i < count; i++)
        assert_same(array_get(array, i), values[i]);
}

void check_same(long double actual, long double expected, const char *what, const char *file,
                int line)
{
    if (isnan(expected) ? !isnan(actual)
                        : actual != expected || !signbit(actual) != !signbit(expected))
        check_fail(file, line, "%s is %.21Lg instead of %.21Lg", what, actual, expected);
}
