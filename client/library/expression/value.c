#include "client/library/expression/value.h"

#include <inttypes.h>

#include "compute/conversion.h"

int integer_compare_to_range(__int128 integer, uint32_t dtype)
{
    return integer < (int64_t)dtype_least(dtype) ? -1 : integer > dtype_greatest(dtype);
}

uint32_t dtype_to_float(uint32_t dtype)
{
    if (dtype_is_float(dtype))
        return dtype;
    uint32_t size = dtype_size(dtype);
    return size == 1 ? DTYPE_FLOAT16 : size == 2 ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
}

/* This relies on the order of `enum dtype`: bool, signed, unsigned, floats, each by size. */
static uint32_t dtypes_promote(uint32_t a, uint32_t b)
{
    uint32_t low = a < b ? a : b, high = a < b ? b : a;
    if (low == DTYPE_FLOAT16 && high == DTYPE_BFLOAT16)
        return DTYPE_FLOAT32;
    if (dtype_is_float(high))
        return dtype_to_float(low) > high ? dtype_to_float(low) : high;
    if (!dtype_is_signed(low) || !dtype_is_unsigned(high))
        return high;
    if (high == DTYPE_UINT64)
        return DTYPE_FLOAT64;
    uint32_t holds_high = high - DTYPE_UINT8 + DTYPE_INT16;
    return holds_high > low ? holds_high : low;
}

uint32_t values_common_type(const struct value *values, uint32_t count)
{
    /* Starting from a float keeps int8 and uint8 from first becoming an int16. */
    uint32_t dtype = DTYPE_BOOL;
    for (uint32_t i = 0; i < count; i++)
        if (!values[i].is_weak && values[i].dtype > dtype)
            dtype = values[i].dtype;
    for (uint32_t i = 0; i < count; i++)
        if (!values[i].is_weak)
            dtype = dtypes_promote(dtype, values[i].dtype);
    for (uint32_t i = 0; i < count; i++)
        if (values[i].is_weak &&
            (dtype == DTYPE_BOOL || (dtype_is_float(values[i].dtype) && !dtype_is_float(dtype))))
            dtype = values[i].dtype;
    return dtype;
}

static node_id node_convert(struct graph *graph, node_id node, uint32_t from, uint32_t to)
{
    if (from == to)
        return node;
    return graph_add(graph, (struct node){0, {node}, OPCODE_CONVERT, (uint8_t)from, (uint8_t)to});
}

struct value value_apply(struct graph *graph, uint32_t opcode, struct value a, struct value b)
{
    bool compares = opcode >= OPCODE_EQUAL;
    uint8_t type = (uint8_t)computing_type(a.dtype);
    if (a.dtype == DTYPE_UINT64 &&
        instruction_form_find(opcode, DTYPE_UINT64, compares ? DTYPE_BOOL : DTYPE_UINT64) !=
            FORM_END)
        type = DTYPE_UINT64;
    struct node node = {0, {a.node}, (uint8_t)opcode, type, compares ? DTYPE_BOOL : type};
    if (opcode_operand_count(opcode) == 2)
        node.operands[1] = value_cast(graph, b, a.dtype).node;
    return value_of_node(compares ? DTYPE_BOOL : a.dtype, graph_add(graph, node));
}

struct value value_narrow(struct graph *graph, struct value value)
{
    uint32_t dtype = value.dtype;
    if (dtype == DTYPE_UINT64)
        return value;
    if (dtype_is_unsigned(dtype))
        return value_apply(graph, OPCODE_AND, value, value_of_integer(dtype_greatest(dtype)));
    return value_of_node(dtype, node_convert(graph, value.node, computing_type(dtype), dtype));
}

struct value value_choose(struct graph *graph, struct value condition, struct value a,
                          struct value b)
{
    uint8_t type = (uint8_t)computing_type(a.dtype);
    struct node node = {
        0, {a.node, value_cast(graph, b, a.dtype).node, condition.node}, OPCODE_WHERE, type, type};
    return value_of_node(a.dtype, graph_add(graph, node));
}

static void weak_refuse(struct graph *graph, struct value value, uint32_t dtype)
{
    if (!value_is_weak_integer(value) || value.integer < INT64_MIN || value.integer > UINT64_MAX)
        graph_fail(graph, -EOVERFLOW, "the number %g is out of range for %s", value.real,
                   dtype_name(dtype));
    else
        graph_fail(graph, -EOVERFLOW, "the integer %s%" PRIu64 " is out of range for %s",
                   value.integer < 0 ? "-" : "",
                   (uint64_t)(value.integer < 0 ? -value.integer : value.integer),
                   dtype_name(dtype));
}

static struct value weak_cast(struct graph *graph, struct value value, uint32_t dtype)
{
    if (dtype == DTYPE_BOOL)
        return value_of_truth(graph, value.real != 0);
    if (dtype_is_float(dtype)) {
        /* NumPy's bfloat16 takes a Python number by way of float32. */
        uint32_t warnings, first = dtype == DTYPE_BFLOAT16 ? DTYPE_FLOAT32 : dtype;
        uint64_t bits = bits_from_double(value.real);
        if (first != DTYPE_FLOAT64)
            bits = convert_float64(first, value.real, &warnings);
        return value_cast(graph, value_of_node(first, graph_constant(graph, first, bits)), dtype);
    }
    __int128 integer = value.integer;
    if (!value_is_weak_integer(value))
        integer = fabs(value.real) < 0x1p100 ? (__int128)value.real : WEAK_INTEGER_LIMIT;
    if (integer_compare_to_range(integer, dtype) != 0)
        weak_refuse(graph, value, dtype);
    return value_of_node(dtype, graph_constant(graph, dtype, value_load(dtype, (uint64_t)integer)));
}

struct value value_make_strong(struct graph *graph, struct value value)
{
    bool is_large = value_is_weak_integer(value) && value.integer > INT64_MAX;
    return value_cast(graph, value, is_large ? DTYPE_UINT64 : value.dtype);
}

static struct value integer_to_integer(struct graph *graph, struct value value, uint32_t to)
{
    struct value cast = value_of_node(
        to, node_convert(graph, value.node, computing_type(value.dtype), computing_type(to)));
    return dtypes_promote(value.dtype, to) == to ? cast : value_narrow(graph, cast);
}

/* Where a float64 cannot hold the integer, this drops its low 11 bits and sets the next one if any
 * was set. Rounding that to a much narrower type is the same as rounding the integer. */
static struct value integer_to_sticky_double(struct graph *graph, struct value value)
{
    struct value low_bits = value_of_integer(0x7ff);
    struct value carried =
        value_apply(graph, OPCODE_ADD, value_apply(graph, OPCODE_AND, value, low_bits), low_bits);
    struct value odd = value_apply(graph, OPCODE_OR, value, carried);
    odd = value_apply(graph, OPCODE_XOR, value_apply(graph, OPCODE_OR, odd, low_bits), low_bits);
    struct value near = value_cast(graph, value, DTYPE_FLOAT64);
    struct value is_exact = value_apply(
        graph, OPCODE_LESS, value_apply(graph, OPCODE_ABS, near, near), value_of_real(0x1p53));
    return value_choose(graph, is_exact, near, odd);
}

static struct value integer_to_float(struct graph *graph, struct value value, uint32_t to)
{
    uint32_t size = dtype_size(value.dtype);
    if (to == DTYPE_BFLOAT16 && size == 8)
        return value_cast(graph, integer_to_sticky_double(graph, value), to);
    uint32_t from = value.dtype == DTYPE_UINT64 ? DTYPE_UINT64 : computing_type(value.dtype);
    uint32_t first = to == DTYPE_BFLOAT16 && size == 4 ? DTYPE_FLOAT64 : computing_type(to);
    node_id node = node_convert(graph, value.node, from, first);
    return value_of_node(to, size == 1 ? node : node_convert(graph, node, first, to));
}

static struct value float_to_integer(struct graph *graph, struct value value, uint32_t to)
{
    uint32_t wide = to == DTYPE_UINT64 ? to : computing_type(to);
    if (wide != DTYPE_INT32)
        value = value_cast(graph, value, DTYPE_FLOAT64);
    node_id node = node_convert(graph, value.node, computing_type(value.dtype), wide);
    return value_narrow(graph, value_of_node(to, node));
}

struct value value_cast(struct graph *graph, struct value value, uint32_t dtype)
{
    if (value.is_weak)
        return weak_cast(graph, value, dtype);
    if (value.dtype == dtype)
        return value;
    if (dtype == DTYPE_BOOL)
        return value_apply(graph, OPCODE_NOT_EQUAL, value, value_of_integer(0));
    if (value.dtype == DTYPE_BOOL)
        return value_choose(graph, value, weak_cast(graph, value_of_integer(1), dtype),
                            value_of_integer(0));
    if (!dtype_is_float(value.dtype))
        return dtype_is_float(dtype) ? integer_to_float(graph, value, dtype)
                                     : integer_to_integer(graph, value, dtype);
    if (!dtype_is_float(dtype))
        return float_to_integer(graph, value, dtype);
    return value_of_node(dtype,
                         node_convert(graph, value.node, computing_type(value.dtype), dtype));
}
