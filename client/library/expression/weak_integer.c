#include "client/library/expression/weak_integer.h"

static bool integer_is_held(__int128 integer)
{
    return integer > -WEAK_INTEGER_LIMIT && integer < WEAK_INTEGER_LIMIT;
}

/* This checks by division, because some compilers lack a 128-bit __builtin_mul_overflow(). */
static __int128 integers_multiply(__int128 a, __int128 b)
{
    bool fits = a == 0 || (b < 0 ? -b : b) <= WEAK_INTEGER_LIMIT / (a < 0 ? -a : a);
    return fits ? a * b : WEAK_INTEGER_LIMIT;
}

static __int128 integers_raise(__int128 base, __int128 exponent)
{
    __int128 power = 1;
    for (; exponent > 0; exponent >>= 1, base = integers_multiply(base, base))
        power = exponent & 1 ? integers_multiply(power, base) : power;
    return power;
}

static __int128 integers_apply(uint32_t opcode, __int128 a, __int128 b)
{
    switch (opcode) {
    case OPCODE_ADD:
        return a + b;
    case OPCODE_SUBTRACT:
        return a - b;
    case OPCODE_MULTIPLY:
        return integers_multiply(a, b);
    case OPCODE_FLOOR_DIVIDE:
        return a / b - (a % b != 0 && (a < 0) != (b < 0));
    case OPCODE_REMAINDER:
        return a - b * integers_apply(OPCODE_FLOOR_DIVIDE, a, b);
    case OPCODE_POWER:
        return integers_raise(a, b);
    case OPCODE_AND:
        return a & b;
    case OPCODE_OR:
        return a | b;
    case OPCODE_XOR:
        return a ^ b;
    case OPCODE_SHIFT_LEFT:
        return integers_multiply(a, integers_raise(2, b));
    default:
        return a >> (b < 127 ? (int)b : 127);
    }
}

struct value weak_integers_apply(struct graph *graph, uint32_t opcode, __int128 a, __int128 b)
{
    __int128 result = WEAK_INTEGER_LIMIT;
    if (b == 0 && (opcode == OPCODE_FLOOR_DIVIDE || opcode == OPCODE_REMAINDER))
        graph_fail(graph, -EINVAL, "this divides an integer by zero");
    else if (b < 0 && (opcode == OPCODE_SHIFT_LEFT || opcode == OPCODE_SHIFT_RIGHT))
        graph_fail(graph, -EINVAL, "this shifts an integer by a negative count");
    else if (integer_is_held(a) && integer_is_held(b))
        result = integers_apply(opcode, a, b);
    if (!integer_is_held(result))
        graph_fail(graph, -EOVERFLOW,
                   "arithmetic on written integers must stay below 2**126; use a float, as in 2.0");
    return value_of_integer(graph->status < 0 ? 0 : result);
}
