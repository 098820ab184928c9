/*
 * A decoded instruction. Every operand is the number of a row, which holds one 64-bit value for
 * each lane of a warp; literals and special registers are rows too. Bits above a value's type are
 * arbitrary, so whoever reads a row narrows it. A predicate is a lane mask in its row's first word.
 */
#ifndef TESTS_SIM_PTX_INSTRUCTION_H
#define TESTS_SIM_PTX_INSTRUCTION_H

#include "tests/sim/ptx/ptx.h"

enum {
    LANES = 32,
    MAX_OPERANDS = 6
};

enum fixed_row {
    ROW_SINK,
    ROW_TRUE,
    ROW_THREAD,                      /* %tid.x, y and z */
    ROW_BLOCK_SIZE = ROW_THREAD + 3, /* %ntid */
    ROW_BLOCK = ROW_BLOCK_SIZE + 3,  /* %ctaid */
    ROW_GRID_SIZE = ROW_BLOCK + 3,   /* %nctaid */
    ROW_LANE = ROW_GRID_SIZE + 3,
    ROW_LANES_EQUAL,
    ROW_LANES_BELOW,
    ROW_LANES_UP_TO,
    ROW_LANES_ABOVE,
    ROW_LANES_FROM,
    ROW_DYNAMIC_SHARED, /* the address of every extern shared array */
    FIXED_ROWS,
};

enum space {
    SPACE_GENERIC,
    SPACE_GLOBAL,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_PARAM,
    SPACE_CONST
};

/*
 * Where a space lies among generic addresses. Shared addresses are offsets from there; the others
 * are generic already. Global memory lies above all of these.
 */
static inline uint64_t space_base(enum space space)
{
    return (uint64_t)1 << 48 | (uint64_t)space << 32;
}

/* The part of the interpreter that executes an instruction. */
enum unit {
    UNIT_INTEGER,
    UNIT_CARRY,
    UNIT_FLOAT,
    UNIT_CONVERT,
    UNIT_COMPARE,
    UNIT_LOGIC,
    UNIT_MOVE,
    UNIT_LOAD,
    UNIT_STORE,
    UNIT_ATOMIC,
    UNIT_NOTHING,
    UNIT_CONTROL,
    UNIT_COLLECTIVE,
};

/* clang-format off */
enum opcode {
    OP_NONE, OP_MOV, OP_ADD, OP_SUB, OP_MUL, OP_MUL_HI, OP_MUL_WIDE, OP_MAD, OP_MAD_HI, OP_MAD_WIDE,
    OP_DIV, OP_REM, OP_ABS, OP_NEG, OP_MIN, OP_MAX, OP_AND, OP_OR, OP_XOR, OP_NOT, OP_CNOT, OP_SHL,
    OP_SHR, OP_SHF_LEFT, OP_SHF_RIGHT, OP_BFE, OP_BFI, OP_PRMT, OP_POPC, OP_CLZ, OP_BFIND, OP_BREV,
    OP_LOP3, OP_DP2A, OP_DP4A,
    OP_RCP, OP_SQRT, OP_COPYSIGN, OP_CVT, OP_CVTA, OP_SELP, OP_PACK, OP_UNPACK,
    OP_SETP, OP_SET, OP_TESTP, OP_EXCH, OP_CAS, OP_INC, OP_DEC, OP_ACTIVEMASK, OP_BRANCH,
    OP_BRANCH_INDEXED, OP_EXIT, OP_TRAP, OP_BARRIER, OP_BARRIER_COUNT, OP_BARRIER_AND,
    OP_BARRIER_OR, OP_WARP_BARRIER, OP_SHFL_UP, OP_SHFL_DOWN, OP_SHFL_BFLY, OP_SHFL_IDX,
    OP_VOTE_ALL, OP_VOTE_ANY, OP_VOTE_UNI, OP_BALLOT, OP_MATCH_ANY, OP_MATCH_ALL, OP_PREFETCH,
};
/* clang-format on */

enum type_kind {
    KIND_BITS,
    KIND_UNSIGNED,
    KIND_SIGNED,
    KIND_FLOAT,
    KIND_PREDICATE
};

struct type {
    uint8_t kind, bits;
};

/* A comparison is the set of relations that it accepts, and testp the set of classes. */
enum {
    IS_LESS = 1,
    IS_EQUAL = 2,
    IS_GREATER = 4,
    IS_UNORDERED = 8
};
enum {
    IS_NORMAL = 1,
    IS_SUBNORMAL = 2,
    IS_INFINITE = 4,
    IS_NAN = 8
};

enum rounding {
    ROUND_NEAREST,
    ROUND_ZERO,
    ROUND_DOWN,
    ROUND_UP
};

enum flag {
    FLAG_CARRY_IN = 1,
    FLAG_CARRY_OUT = 2,
    FLAG_SATURATE = 4,
    FLAG_FLUSH = 8,
    FLAG_INTEGRAL = 16, /* round to a whole number */
    FLAG_CLAMP = 32,
    FLAG_SHIFT_AMOUNT = 64,
    FLAG_FROM_GENERIC = 128,
};

struct instruction {
    uint8_t unit, opcode, flags, space, rounding, accepted;
    uint8_t combine; /* OP_AND, OP_OR or OP_XOR with a further predicate */
    uint8_t vector;  /* values in the braced operand, or 1 */
    uint8_t negated; /* bit n: operand n is a predicate written with ! */
    uint8_t operand_count;
    bool guard_negated;
    struct type type, source; /* the same unless the instruction names two */
    uint32_t guard;
    uint32_t operand[MAX_OPERANDS]; /* in the order written, with vectors spread out */
    uint32_t second;                /* the destination after | */
    uint32_t target, line;
    int64_t offset; /* of the address operand */
};

struct constant {
    uint32_t row;
    uint64_t value;
};

#endif
