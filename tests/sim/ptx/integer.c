/*
 * Integer arithmetic. Each operation is defined once, for one lane; the frequent ones are inlined
 * with a constant opcode into loops over the whole warp.
 */
#include "tests/sim/ptx/machine.h"

static uint64_t multiply_high(uint64_t a, uint64_t b, struct type type)
{
    if (type.bits < 64)
        return a * b >> type.bits;
    if (type.kind == KIND_SIGNED)
        return (uint64_t)((__int128)(int64_t)a * (int64_t)b >> 64);
    return (uint64_t)((unsigned __int128)a * b >> 64);
}

/* Division by zero has an unspecified result and does not trap. */
static uint64_t divide(uint64_t a, uint64_t b, struct type type)
{
    if (!b)
        return UINT64_MAX;
    if (type.kind != KIND_SIGNED)
        return a / b;
    return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t low_bits(unsigned count)
{
    return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

static uint64_t field_extract(uint64_t a, uint8_t start, uint8_t length, struct type type)
{
    bool is_signed = type.kind == KIND_SIGNED;
    uint64_t field = is_signed    ? (uint64_t)((int64_t)a >> (start < 63 ? start : 63))
                     : start < 64 ? a >> start
                                  : 0;
    if (!length || length >= 64)
        return length ? field : 0;
    return narrow(field, width_of((struct type){type.kind, length}));
}

static uint64_t field_insert(uint64_t field, uint64_t into, uint8_t start, uint8_t length)
{
    if (start >= 64)
        return into;
    uint64_t mask = low_bits(length) << start;
    return (into & ~mask) | (field << start & mask);
}

static uint64_t bytes_permute(uint64_t bytes, uint64_t selectors)
{
    uint64_t result = 0;
    for (int index = 0; index < 4; index++, selectors >>= 4) {
        uint64_t byte = bytes >> 8 * (selectors & 7) & 0xff;
        result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * index;
    }
    return result;
}

static uint64_t bit_find(uint64_t a, const struct instruction *instruction)
{
    if (instruction->type.kind == KIND_SIGNED && (int64_t)a < 0)
        a = ~a;
    if (!a)
        return UINT32_MAX;
    unsigned position = 63 - __builtin_clzll(a);
    return instruction->flags & FLAG_SHIFT_AMOUNT ? instruction->type.bits - 1 - position
                                                  : position;
}

static uint64_t bits_reverse(uint64_t a, unsigned bits)
{
    uint64_t result = 0;
    for (unsigned bit = 0; bit < bits; bit++)
        result = result << 1 | (a >> bit & 1);
    return result;
}

static uint64_t table_apply(uint64_t a, uint64_t b, uint64_t c, uint64_t table)
{
    uint64_t result = 0;
    for (unsigned entry = 0; entry < 8; entry++)
        if (table >> entry & 1)
            result |= (entry & 4 ? a : ~a) & (entry & 2 ? b : ~b) & (entry & 1 ? c : ~c);
    return result;
}

/* The parts of `a` have `bits` bits, and each multiplies the next byte of `b`. */
static uint64_t bytes_dot(uint64_t a, uint8_t bits, uint64_t b,
                          const struct instruction *instruction)
{
    struct width left = width_of((struct type){instruction->type.kind, bits});
    struct width right = width_of((struct type){instruction->source.kind, 8});
    uint64_t sum = 0;
    for (int part = 0; part < 32 / bits; part++)
        sum += narrow(a >> part * bits, left) * narrow(b >> part * 8, right);
    return sum;
}

static unsigned funnel_amount(uint32_t amount, const struct instruction *instruction)
{
    return instruction->flags & FLAG_CLAMP && amount >= 32 ? 32 : amount % 32;
}

static uint64_t address_convert(uint64_t address, const struct instruction *instruction)
{
    uint64_t base = space_base(SPACE_SHARED);
    if (instruction->space != SPACE_SHARED)
        return address;
    return instruction->flags & FLAG_FROM_GENERIC ? address - base : (uint32_t)address + base;
}

static uint64_t rare_result(const struct instruction *instruction, uint64_t raw_a, uint64_t raw_b,
                            uint64_t c, uint64_t d)
{
    struct type type = instruction->type;
    uint64_t a = narrow(raw_a, width_of(type)), b = narrow(raw_b, width_of(type));
    switch (instruction->opcode) {
    case OP_MUL_HI:
        return multiply_high(a, b, type);
    case OP_MAD_HI:
        return multiply_high(a, b, type) + c;
    case OP_DIV:
        return divide(a, b, type);
    case OP_REM:
        return a - divide(a, b, type) * b;
    case OP_ABS:
        return (int64_t)a < 0 ? -a : a;
    case OP_CNOT:
        return !a;
    case OP_SHF_LEFT:
        return (b << 32 | a) << funnel_amount(c, instruction) >> 32;
    case OP_SHF_RIGHT:
        return (b << 32 | a) >> funnel_amount(c, instruction);
    case OP_BFE:
        return field_extract(a, b, c, type);
    case OP_BFI:
        return field_insert(a, b, c, d);
    case OP_PRMT:
        return bytes_permute(b << 32 | a, c);
    case OP_POPC:
        return __builtin_popcountll(a);
    case OP_CLZ:
        return a ? __builtin_clzll(a) - (64 - type.bits) : type.bits;
    case OP_BFIND:
        return bit_find(a, instruction);
    case OP_BREV:
        return bits_reverse(a, type.bits);
    case OP_LOP3:
        return table_apply(a, b, c, d);
    case OP_DP2A:
        return bytes_dot(a, 16, b, instruction) + c;
    case OP_DP4A:
        return bytes_dot(a, 8, b, instruction) + c;
    case OP_CVTA:
        return address_convert(a, instruction);
    default:
        sim_abort("opcode %d is not an integer operation", instruction->opcode);
    }
}

INLINE uint64_t shift_right(uint64_t a, uint64_t amount, struct width width)
{
    uint64_t fill = a & width.sign ? UINT64_MAX : 0;
    return (amount > 63 ? 0 : ((a ^ fill) & width.mask) >> amount) ^ fill;
}

INLINE uint64_t frequent_result(enum opcode opcode, struct type type, uint64_t a, uint64_t b,
                                uint64_t c)
{
    struct width width = width_of(type);
    switch (opcode) {
    case OP_ADD:
        return a + b;
    case OP_SUB:
        return a - b;
    case OP_MUL:
        return a * b;
    case OP_MAD:
        return a * b + c;
    case OP_MUL_WIDE:
        return narrow(a, width) * narrow(b, width);
    case OP_MAD_WIDE:
        return narrow(a, width) * narrow(b, width) + c;
    case OP_NEG:
        return -a;
    case OP_MIN:
        return order_key(a, width) < order_key(b, width) ? a : b;
    case OP_MAX:
        return order_key(a, width) > order_key(b, width) ? a : b;
    case OP_AND:
        return a & b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    case OP_NOT:
        return ~a;
    case OP_SHL:
        return (b & UINT32_MAX) > 63 ? 0 : a << (b & UINT32_MAX);
    default:
        return shift_right(a, b & UINT32_MAX, width);
    }
}

static void rare_execute(struct warp *warp, const struct instruction *instruction, uint32_t active)
{
    const uint64_t *a = operand_row(warp, instruction, 1), *b = operand_row(warp, instruction, 2),
                   *c = operand_row(warp, instruction, 3), *d = operand_row(warp, instruction, 4);
    uint64_t *result = operand_row(warp, instruction, 0);
    FOR_EACH_LANE(lane, active)
        result[lane] = rare_result(instruction, a[lane], b[lane], c[lane], d[lane]);
}

#define FREQUENT(opcode)                                                                           \
    case opcode:                                                                                   \
        lanes_map(frequent_result, opcode, instruction->type, warp, instruction, result);          \
        break

VECTORISED void integer_execute(struct warp *warp, const struct instruction *instruction,
                                uint32_t active)
{
    row result;
    switch (instruction->opcode) {
        FREQUENT(OP_ADD);
        FREQUENT(OP_SUB);
        FREQUENT(OP_MUL);
        FREQUENT(OP_MAD);
        FREQUENT(OP_MUL_WIDE);
        FREQUENT(OP_MAD_WIDE);
        FREQUENT(OP_NEG);
        FREQUENT(OP_MIN);
        FREQUENT(OP_MAX);
        FREQUENT(OP_AND);
        FREQUENT(OP_OR);
        FREQUENT(OP_XOR);
        FREQUENT(OP_NOT);
        FREQUENT(OP_SHL);
        FREQUENT(OP_SHR);
    default:
        rare_execute(warp, instruction, active);
        return;
    }
    row_commit(operand_row(warp, instruction, 0), result, active);
}

void carry_execute(struct warp *warp, const struct instruction *instruction, uint32_t active)
{
    struct width width = width_of(instruction->type);
    FOR_EACH_LANE(lane, active) {
        uint64_t a = narrow(operand_row(warp, instruction, 1)[lane], width);
        uint64_t b = narrow(operand_row(warp, instruction, 2)[lane], width);
        if (instruction->opcode == OP_MAD || instruction->opcode == OP_MAD_HI) {
            a = instruction->opcode == OP_MAD ? a * b : multiply_high(a, b, instruction->type);
            b = operand_row(warp, instruction, 3)[lane];
        }
        unsigned __int128 left = a & width.mask, right = b & width.mask;
        right += instruction->flags & FLAG_CARRY_IN && warp->carry >> lane & 1;
        unsigned __int128 result = instruction->opcode == OP_SUB ? left - right : left + right;
        operand_row(warp, instruction, 0)[lane] = (uint64_t)result;
        if (instruction->flags & FLAG_CARRY_OUT)
            warp->carry = (warp->carry & ~(1U << lane)) | (uint32_t)(result > width.mask) << lane;
    }
}

uint64_t atomic_result(const struct instruction *instruction, uint64_t old, uint64_t b, uint64_t c)
{
    b &= width_of(instruction->type).mask;
    switch (instruction->opcode) {
    case OP_EXCH:
        return b;
    case OP_CAS:
        return old == b ? c : old;
    case OP_INC:
        return old >= b ? 0 : old + 1;
    case OP_DEC:
        return !old || old > b ? b : old - 1;
    default:
        return frequent_result(instruction->opcode, instruction->type, old, b, c);
    }
}
