/*
 * A loop for each form of instruction, which the compiler vectorises from the scalar definition.
 * An operand may be a client's own memory, which can change between two reads of it.
 */
#include "cpu/program/instruction_loops.h"
#include "compute/instruction.h"

COMPUTE_INLINE uint32_t value_size(uint32_t dtype)
{
    return dtype_size(computing_type(dtype));
}

COMPUTE_INLINE const char *operand_step(const struct loop_operand *operand, size_t done,
                                        uint32_t size)
{
    return (const char *)operand->values + (done & operand->step_mask) * size;
}

COMPUTE_INLINE uint64_t value_at(const char *values, uint32_t i, uint32_t size)
{
    if (size == 1)
        return ((const uint8_t *)values)[i];
    if (size == 2)
        return ((const raw16 *)values)[i];
    return size == 4 ? ((const raw32 *)values)[i] : ((const raw64 *)values)[i];
}

COMPUTE_INLINE void value_put(char *values, uint32_t i, uint32_t size, uint64_t value)
{
    if (size == 1)
        ((uint8_t *)values)[i] = (uint8_t)value;
    else if (size == 2)
        ((raw16 *)values)[i] = (uint16_t)value;
    else if (size == 4)
        ((raw32 *)values)[i] = (uint32_t)value;
    else
        ((raw64 *)values)[i] = value;
}

/* ---- Instructions that are quick for most operands ---- */

COMPUTE_INLINE bool form_has_rare_case(uint32_t opcode, uint32_t type)
{
    return opcode == OPCODE_SIN || opcode == OPCODE_COS || opcode == OPCODE_FLOOR_DIVIDE ||
           opcode == OPCODE_REMAINDER || (opcode == OPCODE_POWER && !dtype_is_float(type));
}

#define DEFINE_COMMON_CASE(name, real)                                                             \
    COMPUTE_INLINE real common_case_##name(uint32_t opcode, real a, real b, uint32_t *is_rare)     \
    {                                                                                              \
        if (opcode == OPCODE_SIN || opcode == OPCODE_COS) {                                        \
            *is_rare |= angle_is_large_##name(a);                                                  \
            return opcode == OPCODE_SIN ? sin_small_##name(a) : cos_small_##name(a);               \
        }                                                                                          \
        real rest = fmod_short_##name(a, b);                                                       \
        *is_rare |= fmod_is_long_##name(a, b);                                                     \
        return opcode == OPCODE_REMAINDER ? remainder_##name(b, rest)                              \
                                          : floor_divide_##name(a, b, rest);                       \
    }

DEFINE_COMMON_CASE(float32, float)
DEFINE_COMMON_CASE(float64, double)

/*
 * Vectors cannot divide integers. But where both are at most 2^51, the float64 quotient never
 * rounds up to the next integer, so its floor is the integers' own.
 */
COMPUTE_INLINE uint64_t common_case_division(uint32_t opcode, uint32_t type, uint64_t a, uint64_t b,
                                             uint32_t *is_rare)
{
    if (type == DTYPE_INT32) {
        int32_t x = (int32_t)a, y = (int32_t)b, may_trap = (y == 0) | (y == -1);
        uint32_t quotient = (uint32_t)(int32_t)floor((double)x / (may_trap ? 1 : y));
        *is_rare |= (uint32_t)may_trap;
        return opcode == OPCODE_REMAINDER ? (uint32_t)a - quotient * (uint32_t)b : quotient;
    }
    /* The float64 values near this one are consecutive integers, in the order of their bits. */
    const double base = 0x1.8p52;
    uint64_t zero = bits_from_double(base), half = UINT64_C(1) << 51;
    double x = double_from_bits(a + zero) - base, y = double_from_bits(b + zero) - base;
    uint64_t quotient = bits_from_double(floor(x / y) + base) - zero;
    uint64_t excess = type == DTYPE_INT64 ? ((a + half) | (b + half)) >> 52 : (a | b) >> 51;
    *is_rare |= (uint32_t)excess | (b == 0);
    return opcode == OPCODE_REMAINDER ? a - quotient * b : quotient;
}

/* Gives what instruction_apply() does, with no warning, unless it sets `is_rare`. */
COMPUTE_INLINE uint64_t common_case(uint32_t opcode, uint32_t type, uint64_t a, uint64_t b,
                                    uint32_t *is_rare)
{
    if (type == DTYPE_FLOAT32)
        return bits_from_float(common_case_float32(opcode, float_from_bits((uint32_t)a),
                                                   float_from_bits((uint32_t)b), is_rare));
    if (type == DTYPE_FLOAT64)
        return bits_from_double(
            common_case_float64(opcode, double_from_bits(a), double_from_bits(b), is_rare));
    if (opcode != OPCODE_POWER)
        return common_case_division(opcode, type, a, b, is_rare);
    *is_rare |= b > 7;
    return (b & 1 ? a : 1) * (b & 2 ? a * a : 1) * (b & 4 ? (a * a) * (a * a) : 1);
}

/* Each value is read once, so that the divisor that is checked is the one that is used. */
COMPUTE_INLINE uint32_t step_run_one_by_one(uint32_t opcode, uint32_t type, char *target,
                                            const char *a, const char *b, uint32_t count)
{
    uint32_t warnings = 0, size = value_size(type);
#pragma GCC unroll 1
    for (uint32_t i = 0; i < count; i++) {
        volatile uint64_t x = value_at(a, i, size), y = value_at(b, i, size);
        value_put(target, i, size, instruction_apply(opcode, type, type, x, y, 0, &warnings));
    }
    return warnings;
}

/* ---- The loops ---- */

COMPUTE_INLINE uint32_t step_run(uint32_t opcode, uint32_t type, uint32_t result_type,
                                 char *restrict target, const char *a, const char *b, const char *c,
                                 uint32_t count)
{
    uint32_t warnings = 0, is_rare = 0, size = value_size(type);
    for (uint32_t i = 0; i < LOOP_STEP; i++) {
        uint32_t own = 0;
        uint64_t x = value_at(a, i, size), y = value_at(b, i, size);
        uint64_t z = opcode == OPCODE_WHERE ? value_at(c, i, 1) : 0;
        value_put(target, i, value_size(result_type),
                  form_has_rare_case(opcode, type)
                      ? common_case(opcode, type, x, y, &is_rare)
                      : instruction_apply(opcode, type, result_type, x, y, z, &own));
        warnings |= i < count ? own : 0;
    }
    return is_rare ? step_run_one_by_one(opcode, type, target, a, b, count) : warnings;
}

COMPUTE_INLINE uint32_t form_run(uint32_t opcode, uint32_t type, uint32_t result_type, char *target,
                                 struct loop_operand *const *operands, size_t count)
{
    uint32_t warnings = 0, last = opcode_operand_count(opcode) - 1, size = value_size(type);
    struct loop_operand a = *operands[0], b = *operands[last > 0], c = *operands[last];
    for (size_t done = 0; done < count; done += LOOP_STEP)
        warnings |= step_run(opcode, type, result_type, target + done * value_size(result_type),
                             operand_step(&a, done, size), operand_step(&b, done, size),
                             operand_step(&c, done, 1),
                             count - done < LOOP_STEP ? (uint32_t)(count - done) : LOOP_STEP);
    return warnings;
}

COMPUTE_INLINE uint32_t transfer_run(bool is_store, uint32_t dtype, char *restrict target,
                                     struct loop_operand operand, size_t count)
{
    uint32_t from = is_store ? value_size(dtype) : dtype_size(dtype);
    uint32_t to = is_store ? dtype_size(dtype) : value_size(dtype);
    for (size_t done = 0; done < count; done += LOOP_STEP) {
        const char *values = operand_step(&operand, done, from);
        for (uint32_t i = 0; i < LOOP_STEP; i++) {
            uint64_t value = value_at(values, i, from);
            value_put(target + done * to, i, to,
                      is_store ? value_store(dtype, value) : value_load(dtype, value));
        }
    }
    return 0;
}

static void constant_repeat(void *target, uint64_t value, uint32_t size)
{
    uint64_t word = size == 1   ? value * 0x0101010101010101
                    : size == 4 ? value << 32 | value
                                : value;
    for (uint32_t line = 0; line < size; line++)
        for (uint32_t i = 0; i < LOOP_STEP / 8; i++)
            ((raw64 *)target)[line * (LOOP_STEP / 8) + i] = word;
}

#define LOOP_DEFINE(name, call)                                                                    \
    static uint32_t name(void *target, struct loop_operand *const *operands, size_t count)         \
    {                                                                                              \
        return call;                                                                               \
    }

#define FORM_LOOP(opcode, type, result)                                                            \
    LOOP_DEFINE(loop_##opcode##_##type##_##result,                                                 \
                form_run(OPCODE_##opcode, DTYPE_##type, DTYPE_##result, target, operands, count))
#define LOAD_LOOP(type)                                                                            \
    LOOP_DEFINE(load_##type, transfer_run(false, DTYPE_##type, target, **operands, count))
#define STORE_LOOP(type)                                                                           \
    LOOP_DEFINE(store_##type, transfer_run(true, DTYPE_##type, target, **operands, count))

#define FORM_ENTRY(opcode, type, result)                                                           \
    [FORM_##opcode##_##type##_##result] = loop_##opcode##_##type##_##result,
#define LOAD_ENTRY(type) [DTYPE_##type] = load_##type,
#define STORE_ENTRY(type) [DTYPE_##type] = store_##type,

/* clang-format off */
#define CONVERTED_TYPES(X) \
    X(BOOL) X(INT8) X(INT16) X(UINT8) X(UINT16) X(UINT32) X(FLOAT16) X(BFLOAT16)
#define ALL_TYPES(X) CONVERTED_TYPES(X) X(INT32) X(INT64) X(UINT64) X(FLOAT32) X(FLOAT64)
/* clang-format on */

INSTRUCTION_FORMS(FORM_LOOP)
CONVERTED_TYPES(LOAD_LOOP)
ALL_TYPES(STORE_LOOP)

const struct instruction_loops INSTRUCTION_LOOPS(KERNELS) = {
    .forms = {INSTRUCTION_FORMS(FORM_ENTRY)},
    .loads = {CONVERTED_TYPES(LOAD_ENTRY)},
    .stores = {ALL_TYPES(STORE_ENTRY)},
    .repeat = constant_repeat,
};
