#include "client/library/expression/function.h"

#include "client/library/expression/weak_integer.h"

/* A greater constant power of an integer takes too many multiplications to write out. */
#define MAX_EXPANDED_POWER 8

/* A comparison's parameter has this bit if its operands are to be swapped. */
#define SWAPPED 0x100

#define BUILDER(name)                                                                              \
    static struct value name(struct graph *graph,                                                  \
                             __attribute__((unused)) const struct function *function,              \
                             const struct value *arguments)

static struct value function_refuse(struct graph *graph, const struct function *function,
                                    const struct value *arguments)
{
    bool has_two = function->least_arguments == 2;
    graph_fail(graph, -EDOM, "`%s` is not defined for %s%s%s", function->name,
               dtype_name(arguments[0].dtype), has_two ? " and " : "",
               has_two ? dtype_name(arguments[1].dtype) : "");
    return value_of_node(DTYPE_BOOL, 0);
}

/* Applies an instruction in this type, and wraps or rounds its result. */
static struct value compute_in(struct graph *graph, uint32_t dtype, uint32_t opcode, struct value a,
                               struct value b)
{
    return value_narrow(graph, value_apply(graph, opcode, value_cast(graph, a, dtype), b));
}

/* NumPy does most of its arithmetic on bools in int8. */
static uint32_t numeric_type(const struct value *arguments, uint32_t count)
{
    uint32_t dtype = values_common_type(arguments, count);
    return dtype == DTYPE_BOOL ? DTYPE_INT8 : dtype;
}

static struct value truth_negate(struct graph *graph, struct value truth)
{
    return value_apply(graph, OPCODE_XOR, truth, value_of_truth(graph, true));
}

/* ---- Arithmetic ---- */

BUILDER(build_arithmetic)
{
    uint32_t opcode = function->parameter, dtype = values_common_type(arguments, 2);
    if (dtype == DTYPE_BOOL && opcode == OPCODE_SUBTRACT)
        return function_refuse(graph, function, arguments);
    if (dtype == DTYPE_BOOL)
        opcode = opcode == OPCODE_ADD ? OPCODE_OR : OPCODE_AND;
    return compute_in(graph, dtype, opcode, arguments[0], arguments[1]);
}

BUILDER(build_divide)
{
    uint32_t dtype = values_common_type(arguments, 2);
    return compute_in(graph, dtype_is_float(dtype) ? dtype : DTYPE_FLOAT64, OPCODE_DIVIDE,
                      arguments[0], arguments[1]);
}

BUILDER(build_whole_division)
{
    return compute_in(graph, numeric_type(arguments, 2), function->parameter, arguments[0],
                      arguments[1]);
}

BUILDER(build_square)
{
    return compute_in(graph, numeric_type(arguments, 1), OPCODE_MULTIPLY, arguments[0],
                      arguments[0]);
}

static struct value integer_raise(struct graph *graph, struct value base, uint64_t exponent)
{
    if (exponent <= 1)
        return exponent ? base : value_cast(graph, value_of_integer(1), base.dtype);
    struct value root = integer_raise(graph, base, exponent / 2);
    struct value square = value_apply(graph, OPCODE_MULTIPLY, root, root);
    return exponent % 2 ? value_apply(graph, OPCODE_MULTIPLY, square, base) : square;
}

static struct value integer_power_build(struct graph *graph, struct value base,
                                        struct value exponent)
{
    bool may_be_negative = dtype_is_signed(base.dtype);
    if (graph_is_constant(graph, exponent.node)) {
        uint64_t known = dtype_widen(base.dtype, graph->nodes[exponent.node].value);
        if (may_be_negative && (int64_t)known < 0)
            graph_fail(graph, -EINVAL, "an integer cannot be raised to a negative integer power");
        if (known <= MAX_EXPANDED_POWER)
            return value_narrow(graph, integer_raise(graph, base, known));
        may_be_negative = false;
    }
    uint32_t wide = may_be_negative ? DTYPE_INT64 : DTYPE_UINT64;
    return value_cast(graph, compute_in(graph, wide, OPCODE_POWER, base, exponent), base.dtype);
}

/* `known` is the exponent's value, or NaN if it has no short cut. */
static struct value known_power_build(struct graph *graph, struct value base, struct value exponent,
                                      double known)
{
    if (known == 0 || known == 1)
        return known == 1 ? base : value_cast(graph, value_of_integer(1), base.dtype);
    if (known == -1)
        return compute_in(graph, base.dtype, OPCODE_DIVIDE, value_of_integer(1), base);
    if (known == 2)
        return compute_in(graph, base.dtype, OPCODE_MULTIPLY, base, base);
    return compute_in(graph, base.dtype, known == 0.5 ? OPCODE_SQRT : OPCODE_POWER, base, exponent);
}

/* NumPy takes its short cuts for an array of one value too, which only the device can read. */
static struct value uniform_power_build(struct graph *graph, struct value base,
                                        struct value exponent)
{
    static const double short_cuts[] = {-1, 0.5, 1, 2};
    struct value power = known_power_build(graph, base, exponent, NAN);
    for (size_t i = 0; i < sizeof short_cuts / sizeof *short_cuts; i++) {
        struct value applies =
            value_apply(graph, OPCODE_EQUAL, exponent, value_of_real(short_cuts[i]));
        power = value_choose(graph, applies,
                             known_power_build(graph, base, exponent, short_cuts[i]), power);
    }
    return power;
}

/* `may_take_root` is false where NumPy leaves 0.5 to pow(), which differs at -0 and -inf. */
static struct value float_power_build(struct graph *graph, struct value base, struct value exponent,
                                      bool may_take_root)
{
    double known = NAN;
    if (graph_is_constant(graph, exponent.node))
        known = double_from_bits(
            dtype_widen(computing_type(base.dtype), graph->nodes[exponent.node].value));
    return known_power_build(graph, base, exponent, known != 0.5 || may_take_root ? known : NAN);
}

/* NumPy's operator has short cuts that its function lacks, and two of them change the result. */
BUILDER(build_power)
{
    bool has_short_cut = function->name[0] == '*' && !arguments[0].is_weak && arguments[1].is_weak;
    if (has_short_cut && value_is_weak_integer(arguments[1]) && arguments[1].integer == 2)
        return build_square(graph, function, arguments);
    uint32_t dtype = numeric_type(arguments, 2);
    struct value base = value_cast(graph, arguments[0], dtype);
    struct value exponent = value_cast(graph, arguments[1], dtype);
    if (!dtype_is_float(dtype))
        return integer_power_build(graph, base, exponent);
    if (dtype >= DTYPE_FLOAT32 && arguments[1].is_uniform &&
        !graph_is_constant(graph, exponent.node))
        return uniform_power_build(graph, base, exponent);
    return float_power_build(graph, base, exponent,
                             dtype >= DTYPE_FLOAT32 || (dtype == DTYPE_FLOAT16 && has_short_cut &&
                                                        arguments[1].real == 0.5));
}

BUILDER(build_positive)
{
    return arguments[0].dtype == DTYPE_BOOL ? function_refuse(graph, function, arguments)
                                            : arguments[0];
}

BUILDER(build_negative)
{
    struct value x = build_positive(graph, function, arguments);
    if (x.is_weak) {
        x.integer = -x.integer;
        x.real = value_is_weak_integer(x) ? 0 - x.real : -x.real;
        return x;
    }
    if (dtype_is_float(x.dtype))
        return value_apply(graph, OPCODE_MULTIPLY, x, value_of_integer(-1));
    return compute_in(graph, x.dtype, OPCODE_SUBTRACT, value_of_integer(0), x);
}

BUILDER(build_abs)
{
    struct value x = value_make_strong(graph, arguments[0]);
    if (dtype_is_float(x.dtype))
        return value_apply(graph, OPCODE_ABS, x, x);
    if (!dtype_is_signed(x.dtype))
        return x;
    return value_apply(graph, OPCODE_MAXIMUM, x, build_negative(graph, function, &x));
}

/* ---- Choosing ---- */

static struct value extremum_build(struct graph *graph, uint32_t dtype, uint32_t opcode,
                                   struct value a, struct value b)
{
    if (dtype == DTYPE_BOOL)
        opcode = opcode == OPCODE_MINIMUM ? OPCODE_AND : OPCODE_OR;
    return value_apply(graph, opcode, value_cast(graph, a, dtype), b);
}

BUILDER(build_extremum)
{
    return extremum_build(graph, values_common_type(arguments, 2), function->parameter,
                          arguments[0], arguments[1]);
}

/* A weak bound that no integer of this type can pass is dropped. `side` is -1 for the lower. */
static bool bound_is_idle(struct value x, struct value bound, int side)
{
    return x.dtype != DTYPE_BOOL && !dtype_is_float(x.dtype) && value_is_weak_integer(bound) &&
           integer_compare_to_range(bound.integer + side, x.dtype) == side;
}

BUILDER(build_clip)
{
    struct value x = value_make_strong(graph, arguments[0]);
    const struct value all[] = {x, arguments[1], arguments[2]};
    uint32_t dtype = values_common_type(all, 3);
    bool has_low = !bound_is_idle(x, all[1], -1), has_high = !bound_is_idle(x, all[2], 1);
    if (dtype == DTYPE_BFLOAT16 && has_low && has_high)
        dtype = DTYPE_FLOAT32; /* NumPy's bfloat16 has no clip of its own. */
    if (has_low)
        x = extremum_build(graph, dtype, OPCODE_MAXIMUM, x, all[1]);
    return has_high ? extremum_build(graph, dtype, OPCODE_MINIMUM, x, all[2]) : x;
}

/* NumPy makes arrays of weak values here, so that one which is out of range wraps. */
BUILDER(build_where)
{
    uint32_t dtype = values_common_type(arguments + 1, 2);
    if (dtype == DTYPE_BFLOAT16 && arguments[1].is_weak && dtype_is_float(arguments[1].dtype))
        dtype = DTYPE_FLOAT32; /* ml_dtypes does this only when the number comes first. */
    struct value condition = value_cast(graph, arguments[0], DTYPE_BOOL), choices[2];
    for (int i = 0; i < 2; i++) {
        struct value choice = arguments[1 + i];
        if (!dtype_is_float(dtype) || fabs(choice.real) < 0x1p63 || dtype_is_float(choice.dtype))
            choice = value_make_strong(graph, choice);
        choices[i] = value_cast(graph, choice, dtype);
    }
    return value_choose(graph, condition, choices[0], choices[1]);
}

BUILDER(build_sign)
{
    struct value x = value_make_strong(graph, build_positive(graph, function, arguments));
    struct value one = value_of_integer(1), minus_one = value_of_integer(-1);
    if (!dtype_is_float(x.dtype)) {
        x = value_apply(graph, OPCODE_MINIMUM, x, one);
        return dtype_is_signed(x.dtype) ? value_apply(graph, OPCODE_MAXIMUM, x, minus_one) : x;
    }
    /* Adding zero turns -0 into 0, as NumPy does for every type but bfloat16. */
    struct value zero = value_cast(graph, value_of_integer(0), x.dtype);
    struct value rest = x.dtype == DTYPE_BFLOAT16 ? x : value_apply(graph, OPCODE_ADD, x, zero);
    rest = value_choose(graph, value_apply(graph, OPCODE_LESS, x, zero),
                        value_cast(graph, minus_one, x.dtype), rest);
    return value_choose(graph, value_apply(graph, OPCODE_LESS, zero, x),
                        value_cast(graph, one, x.dtype), rest);
}

/* ---- Bits and truth ---- */

BUILDER(build_bitwise)
{
    uint32_t opcode = function->parameter;
    bool shifts = opcode == OPCODE_SHIFT_LEFT || opcode == OPCODE_SHIFT_RIGHT;
    uint32_t dtype = shifts ? numeric_type(arguments, 2) : values_common_type(arguments, 2);
    if (dtype_is_float(dtype))
        return function_refuse(graph, function, arguments);
    struct value result =
        value_apply(graph, opcode, value_cast(graph, arguments[0], dtype), arguments[1]);
    return opcode == OPCODE_SHIFT_LEFT ? value_narrow(graph, result) : result;
}

BUILDER(build_invert)
{
    struct value x = arguments[0];
    if (dtype_is_float(x.dtype))
        return function_refuse(graph, function, arguments);
    if (x.is_weak)
        return weak_integers_apply(graph, OPCODE_XOR, x.integer, -1);
    __int128 ones = dtype_is_signed(x.dtype) ? -1 : (__int128)dtype_greatest(x.dtype);
    return value_apply(graph, OPCODE_XOR, x, value_of_integer(ones));
}

BUILDER(build_logical)
{
    return value_apply(graph, function->parameter, value_cast(graph, arguments[0], DTYPE_BOOL),
                       arguments[1]);
}

BUILDER(build_not)
{
    return truth_negate(graph, value_cast(graph, arguments[0], DTYPE_BOOL));
}

/* ---- Comparisons ---- */

/* `order` is negative if the first operand is less, and positive if it is greater. */
static bool order_satisfies(int order, uint32_t opcode)
{
    if (opcode == OPCODE_EQUAL || opcode == OPCODE_NOT_EQUAL)
        return (order == 0) == (opcode == OPCODE_EQUAL);
    return order < 0 || (order == 0 && opcode == OPCODE_LESS_EQUAL);
}

/* A weak integer is compared exactly, even with a type that cannot hold it. */
static int weak_order_find(struct value weak, struct value other)
{
    if (!value_is_weak_integer(weak) || other.dtype == DTYPE_BOOL || dtype_is_float(other.dtype))
        return 0;
    return integer_compare_to_range(weak.integer, other.dtype);
}

/* One is a uint64 and the other is signed. If that one is negative, it is the lesser. */
static struct value mixed_integers_compare(struct graph *graph, uint32_t opcode, struct value a,
                                           struct value b)
{
    bool first_is_signed = dtype_is_signed(a.dtype);
    struct value is_negative =
        value_apply(graph, OPCODE_LESS, first_is_signed ? a : b, value_of_integer(0));
    return value_choose(graph, is_negative,
                        value_of_truth(graph, order_satisfies(first_is_signed ? -1 : 1, opcode)),
                        value_apply(graph, opcode, value_cast(graph, a, DTYPE_UINT64), b));
}

BUILDER(build_comparison)
{
    bool is_swapped = function->parameter & SWAPPED;
    uint32_t opcode = function->parameter & ~SWAPPED, dtype = numeric_type(arguments, 2);
    struct value a = arguments[is_swapped], b = arguments[!is_swapped];
    if (value_is_weak_integer(a) && value_is_weak_integer(b)) {
        struct value difference = weak_integers_apply(graph, OPCODE_SUBTRACT, a.integer, b.integer);
        return value_of_truth(
            graph, order_satisfies((difference.real > 0) - (difference.real < 0), opcode));
    }
    int order = weak_order_find(a, b) - weak_order_find(b, a);
    if (order != 0)
        return value_of_truth(graph, order_satisfies(order, opcode));
    if (dtype_is_float(dtype) && !dtype_is_float(a.dtype) && !dtype_is_float(b.dtype))
        return mixed_integers_compare(graph, opcode, a, b);
    return value_apply(graph, opcode, value_cast(graph, a, dtype), b);
}

/* The parameter compares the magnitude with infinity, except for isnan. */
BUILDER(build_classification)
{
    uint32_t opcode = function->parameter;
    struct value x = value_make_strong(graph, arguments[0]);
    if (!dtype_is_float(x.dtype))
        return value_of_truth(graph, opcode == OPCODE_LESS);
    if (opcode == OPCODE_NOT_EQUAL)
        return value_apply(graph, opcode, x, x);
    return value_apply(graph, opcode, value_apply(graph, OPCODE_ABS, x, x),
                       value_of_real(INFINITY));
}

/* ---- Functions of floats ---- */

BUILDER(build_float_function)
{
    return compute_in(graph, dtype_to_float(arguments[0].dtype), function->parameter, arguments[0],
                      arguments[0]);
}

BUILDER(build_whole_part)
{
    struct value x = value_make_strong(graph, arguments[0]);
    return dtype_is_float(x.dtype) ? value_apply(graph, function->parameter, x, x) : x;
}

/* NumPy scales by a power of ten that it multiplies up, rounds, and scales back. */
BUILDER(build_round)
{
    struct value x = value_make_strong(graph, arguments[0]);
    __int128 decimals = arguments[1].integer;
    if (!value_is_weak_integer(arguments[1]))
        graph_fail(graph, -EDOM, "the decimals of `round` must be a plain integer, such as 2");
    if (x.dtype == DTYPE_BOOL && decimals != 0)
        return function_refuse(graph, function, arguments);
    if (x.dtype != DTYPE_BOOL && !dtype_is_float(x.dtype) && decimals >= 0)
        return x;
    if (decimals == 0)
        return build_float_function(graph, function, &x);
    double power = 1;
    for (__int128 left = decimals < 0 ? -decimals : decimals; left > 0 && !isinf(power); left--)
        power *= 10;
    uint32_t dtype = dtype_is_float(x.dtype) ? x.dtype : DTYPE_FLOAT64;
    uint32_t there = decimals > 0 ? OPCODE_MULTIPLY : OPCODE_DIVIDE;
    uint32_t back = decimals > 0 ? OPCODE_DIVIDE : OPCODE_MULTIPLY;
    struct value scaled = compute_in(graph, dtype, there, x, value_of_real(power));
    struct value whole = value_apply(graph, OPCODE_RINT, scaled, scaled);
    return value_cast(graph, compute_in(graph, dtype, back, whole, value_of_real(power)), x.dtype);
}

BUILDER(build_cast)
{
    return value_cast(graph, arguments[0], function->parameter);
}

/* An operator with one operand comes before the one with two that has its symbol. */
static const struct function functions[] = {
    {"+", 1, 1, build_positive},
    {"-", 1, 1, build_negative},
    {"~", 1, 1, build_invert},
    {"+", 2, 2, build_arithmetic, OPCODE_ADD},
    {"-", 2, 2, build_arithmetic, OPCODE_SUBTRACT},
    {"*", 2, 2, build_arithmetic, OPCODE_MULTIPLY},
    {"/", 2, 2, build_divide, OPCODE_DIVIDE},
    {"//", 2, 2, build_whole_division, OPCODE_FLOOR_DIVIDE},
    {"%", 2, 2, build_whole_division, OPCODE_REMAINDER},
    {"**", 2, 2, build_power, OPCODE_POWER},
    {"&", 2, 2, build_bitwise, OPCODE_AND},
    {"|", 2, 2, build_bitwise, OPCODE_OR},
    {"^", 2, 2, build_bitwise, OPCODE_XOR},
    {"<<", 2, 2, build_bitwise, OPCODE_SHIFT_LEFT},
    {">>", 2, 2, build_bitwise, OPCODE_SHIFT_RIGHT},
    {"==", 2, 2, build_comparison, OPCODE_EQUAL},
    {"!=", 2, 2, build_comparison, OPCODE_NOT_EQUAL},
    {"<", 2, 2, build_comparison, OPCODE_LESS},
    {"<=", 2, 2, build_comparison, OPCODE_LESS_EQUAL},
    {">", 2, 2, build_comparison, OPCODE_LESS | SWAPPED},
    {">=", 2, 2, build_comparison, OPCODE_LESS_EQUAL | SWAPPED},
    {"and", 2, 2, build_logical, OPCODE_AND},
    {"or", 2, 2, build_logical, OPCODE_OR},
    {"not", 1, 1, build_not},
    {"logical_and", 2, 2, build_logical, OPCODE_AND},
    {"logical_or", 2, 2, build_logical, OPCODE_OR},
    {"logical_xor", 2, 2, build_logical, OPCODE_XOR},
    {"logical_not", 1, 1, build_not},
    {"where", 3, 3, build_where},
    {"abs", 1, 1, build_abs},
    {"sign", 1, 1, build_sign},
    {"minimum", 2, 2, build_extremum, OPCODE_MINIMUM},
    {"maximum", 2, 2, build_extremum, OPCODE_MAXIMUM},
    {"clip", 3, 3, build_clip},
    {"power", 2, 2, build_power, OPCODE_POWER},
    {"square", 1, 1, build_square},
    {"floor", 1, 1, build_whole_part, OPCODE_FLOOR},
    {"ceil", 1, 1, build_whole_part, OPCODE_CEIL},
    {"trunc", 1, 1, build_whole_part, OPCODE_TRUNC},
    {"rint", 1, 1, build_float_function, OPCODE_RINT},
    {"round", 1, 2, build_round, OPCODE_RINT},
    {"isnan", 1, 1, build_classification, OPCODE_NOT_EQUAL},
    {"isinf", 1, 1, build_classification, OPCODE_EQUAL},
    {"isfinite", 1, 1, build_classification, OPCODE_LESS},
    {"sqrt", 1, 1, build_float_function, OPCODE_SQRT},
    {"exp", 1, 1, build_float_function, OPCODE_EXP},
    {"log", 1, 1, build_float_function, OPCODE_LOG},
    {"sin", 1, 1, build_float_function, OPCODE_SIN},
    {"cos", 1, 1, build_float_function, OPCODE_COS},
    {"sinh", 1, 1, build_float_function, OPCODE_SINH},
    {"cosh", 1, 1, build_float_function, OPCODE_COSH},
    {"tanh", 1, 1, build_float_function, OPCODE_TANH},
    {"bool", 1, 1, build_cast, DTYPE_BOOL},
    {"int8", 1, 1, build_cast, DTYPE_INT8},
    {"int16", 1, 1, build_cast, DTYPE_INT16},
    {"int32", 1, 1, build_cast, DTYPE_INT32},
    {"int64", 1, 1, build_cast, DTYPE_INT64},
    {"uint8", 1, 1, build_cast, DTYPE_UINT8},
    {"uint16", 1, 1, build_cast, DTYPE_UINT16},
    {"uint32", 1, 1, build_cast, DTYPE_UINT32},
    {"uint64", 1, 1, build_cast, DTYPE_UINT64},
    {"float16", 1, 1, build_cast, DTYPE_FLOAT16},
    {"bfloat16", 1, 1, build_cast, DTYPE_BFLOAT16},
    {"float32", 1, 1, build_cast, DTYPE_FLOAT32},
    {"float64", 1, 1, build_cast, DTYPE_FLOAT64},
};

const struct function *function_find(const char *name, size_t length, uint32_t arguments)
{
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        const struct function *function = &functions[i];
        if (function->name[0] == name[0] && function->most_arguments >= arguments &&
            strncmp(function->name, name, length) == 0 && function->name[length] == '\0')
            return function;
    }
    return NULL;
}

struct value function_apply(struct graph *graph, const struct function *function,
                            const struct value *arguments, uint32_t count)
{
    struct value result = function->build(graph, function, arguments);
    result.is_uniform = true;
    for (uint32_t i = 0; i < count; i++)
        result.is_uniform &= arguments[i].is_uniform || arguments[i].is_weak;
    return result;
}

struct value operator_apply(struct graph *graph, const struct function *function,
                            const struct value *operands)
{
    uint32_t opcode = function->parameter;
    if (function->least_arguments == 1 || !operands[0].is_weak || !operands[1].is_weak ||
        function->build == build_comparison || function->build == build_logical)
        return function_apply(graph, function, operands, function->least_arguments);
    if (value_is_weak_integer(operands[0]) && value_is_weak_integer(operands[1]) &&
        opcode != OPCODE_DIVIDE && (opcode != OPCODE_POWER || operands[1].integer >= 0))
        return weak_integers_apply(graph, opcode, operands[0].integer, operands[1].integer);
    if (function->build == build_bitwise)
        return function_refuse(graph, function, operands);
    const struct value reals[] = {value_of_real(operands[0].real), value_of_real(operands[1].real)};
    node_id folded = function->build(graph, function, reals).node;
    return value_of_real(double_from_bits(graph->nodes[folded].value));
}
