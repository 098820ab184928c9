/*
 * Every instruction that the interpreter accepts, with its types and modifiers. Anything else is
 * refused, approximate arithmetic included, since its bits are not specified.
 *
 * An operand pattern has one letter for each operand: d a destination, s a source, p a predicate,
 * a an address, l a label, and D and S a destination and a source that may be a vector.
 */
#include <string.h>

#include "tests/sim/ptx/parser.h"

enum {
    B8 = 1 << 0, /* every 8-bit type */
    B16 = 1 << 1,
    B32 = 1 << 2,
    B64 = 1 << 3,
    I16 = 1 << 4,
    I32 = 1 << 5,
    I64 = 1 << 6,
    F16 = 1 << 7,
    F32 = 1 << 8,
    F64 = 1 << 9,
    PRED = 1 << 10,
    UNTYPED = 1 << 11,
    BITS = B16 | B32 | B64,
    INTEGERS = I16 | I32 | I64,
    FLOATS = F32 | F64,
    VALUES = BITS | INTEGERS | FLOATS,
};

static const struct type_name {
    const char *name;
    struct type type;
    unsigned set;
} type_names[] = {
    {".b8", {KIND_BITS, 8}, B8},        {".b16", {KIND_BITS, 16}, B16},
    {".b32", {KIND_BITS, 32}, B32},     {".b64", {KIND_BITS, 64}, B64},
    {".u8", {KIND_UNSIGNED, 8}, B8},    {".u16", {KIND_UNSIGNED, 16}, I16},
    {".u32", {KIND_UNSIGNED, 32}, I32}, {".u64", {KIND_UNSIGNED, 64}, I64},
    {".s8", {KIND_SIGNED, 8}, B8},      {".s16", {KIND_SIGNED, 16}, I16},
    {".s32", {KIND_SIGNED, 32}, I32},   {".s64", {KIND_SIGNED, 64}, I64},
    {".f16", {KIND_FLOAT, 16}, F16},    {".f32", {KIND_FLOAT, 32}, F32},
    {".f64", {KIND_FLOAT, 64}, F64},    {".pred", {KIND_PREDICATE, 1}, PRED},
};

#define ROUNDINGS ".rn.rz.rm.rp.ftz"
#define COMPARISONS ".eq.ne.lt.le.gt.ge.lo.ls.hi.hs.equ.neu.ltu.leu.gtu.geu.num.nan.and.or.xor.ftz"
#define ORDERINGS ".global.shared.relaxed.acquire.release.acq_rel.cta.gpu.sys"
#define ACCESSES                                                                                   \
    ORDERINGS ".local.v2.v4.weak.volatile.cg.cs.L1::evict_normal.L1::evict_unchanged"              \
              ".L1::evict_first.L1::evict_last.L1::no_allocate"

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): ordered for reading the table */
static const struct form {
    const char *name; /* the opcode, and any modifiers that select this form */
    uint8_t unit, opcode;
    const char *operands;
    unsigned types;
    const char *optional;
    uint8_t flags;
} forms[] = {
    {"mov", UNIT_MOVE, OP_MOV, "DS", VALUES},
    {"mov", UNIT_LOGIC, OP_MOV, "pp", PRED},
    {"ld", UNIT_LOAD, OP_NONE, "Da", VALUES | B8,
     ACCESSES ".param.const.nc.ca.lu.cv.L2::64B.L2::128B.L2::256B"},
    {"ldu", UNIT_LOAD, OP_NONE, "Da", VALUES | B8, ".global.v2.v4"},
    {"st", UNIT_STORE, OP_NONE, "aS", VALUES | B8, ACCESSES ".wb.wt"},
    {"add.cc", UNIT_CARRY, OP_ADD, "dss", I32 | I64, NULL, FLAG_CARRY_OUT},
    {"sub.cc", UNIT_CARRY, OP_SUB, "dss", I32 | I64, NULL, FLAG_CARRY_OUT},
    {"mad.lo.cc", UNIT_CARRY, OP_MAD, "dsss", I32 | I64, NULL, FLAG_CARRY_OUT},
    {"mad.hi.cc", UNIT_CARRY, OP_MAD_HI, "dsss", I32 | I64, NULL, FLAG_CARRY_OUT},
    {"addc", UNIT_CARRY, OP_ADD, "dss", I32 | I64, ".cc", FLAG_CARRY_IN},
    {"subc", UNIT_CARRY, OP_SUB, "dss", I32 | I64, ".cc", FLAG_CARRY_IN},
    {"madc.lo", UNIT_CARRY, OP_MAD, "dsss", I32 | I64, ".cc", FLAG_CARRY_IN},
    {"madc.hi", UNIT_CARRY, OP_MAD_HI, "dsss", I32 | I64, ".cc", FLAG_CARRY_IN},
    {"add", UNIT_INTEGER, OP_ADD, "dss", INTEGERS},
    {"sub", UNIT_INTEGER, OP_SUB, "dss", INTEGERS},
    {"mul.lo", UNIT_INTEGER, OP_MUL, "dss", INTEGERS},
    {"mul.hi", UNIT_INTEGER, OP_MUL_HI, "dss", INTEGERS},
    {"mul.wide", UNIT_INTEGER, OP_MUL_WIDE, "dss", I16 | I32},
    {"mad.lo", UNIT_INTEGER, OP_MAD, "dsss", INTEGERS},
    {"mad.hi", UNIT_INTEGER, OP_MAD_HI, "dsss", INTEGERS},
    {"mad.wide", UNIT_INTEGER, OP_MAD_WIDE, "dsss", I16 | I32},
    {"div", UNIT_INTEGER, OP_DIV, "dss", INTEGERS},
    {"rem", UNIT_INTEGER, OP_REM, "dss", INTEGERS},
    {"abs", UNIT_INTEGER, OP_ABS, "ds", INTEGERS},
    {"neg", UNIT_INTEGER, OP_NEG, "ds", INTEGERS},
    {"min", UNIT_INTEGER, OP_MIN, "dss", INTEGERS},
    {"max", UNIT_INTEGER, OP_MAX, "dss", INTEGERS},
    {"and", UNIT_INTEGER, OP_AND, "dss", BITS},
    {"or", UNIT_INTEGER, OP_OR, "dss", BITS},
    {"xor", UNIT_INTEGER, OP_XOR, "dss", BITS},
    {"not", UNIT_INTEGER, OP_NOT, "ds", BITS},
    {"cnot", UNIT_INTEGER, OP_CNOT, "ds", BITS},
    {"shl", UNIT_INTEGER, OP_SHL, "dss", BITS},
    {"shr", UNIT_INTEGER, OP_SHR, "dss", BITS | INTEGERS},
    {"shf.l", UNIT_INTEGER, OP_SHF_LEFT, "dsss", B32, ".clamp.wrap"},
    {"shf.r", UNIT_INTEGER, OP_SHF_RIGHT, "dsss", B32, ".clamp.wrap"},
    {"bfe", UNIT_INTEGER, OP_BFE, "dsss", I32 | I64},
    {"bfi", UNIT_INTEGER, OP_BFI, "dssss", B32 | B64},
    {"prmt", UNIT_INTEGER, OP_PRMT, "dsss", B32},
    {"popc", UNIT_INTEGER, OP_POPC, "ds", B32 | B64},
    {"clz", UNIT_INTEGER, OP_CLZ, "ds", B32 | B64},
    {"bfind", UNIT_INTEGER, OP_BFIND, "ds", I32 | I64, ".shiftamt"},
    {"brev", UNIT_INTEGER, OP_BREV, "ds", B32 | B64},
    {"lop3", UNIT_INTEGER, OP_LOP3, "dssss", B32},
    {"dp2a.lo", UNIT_INTEGER, OP_DP2A, "dsss", I32},
    {"dp4a", UNIT_INTEGER, OP_DP4A, "dsss", I32},
    {"cvta", UNIT_INTEGER, OP_CVTA, "ds", I64, ".to.global.shared.local.param.const"},
    {"add", UNIT_FLOAT, OP_ADD, "dss", FLOATS, ROUNDINGS ".sat"},
    {"sub", UNIT_FLOAT, OP_SUB, "dss", FLOATS, ROUNDINGS ".sat"},
    {"mul", UNIT_FLOAT, OP_MUL, "dss", FLOATS, ROUNDINGS ".sat"},
    {"fma", UNIT_FLOAT, OP_MAD, "dsss", FLOATS, ROUNDINGS ".sat"},
    {"mad", UNIT_FLOAT, OP_MAD, "dsss", FLOATS, ROUNDINGS ".sat"},
    {"div", UNIT_FLOAT, OP_DIV, "dss", FLOATS, ROUNDINGS},
    {"rcp", UNIT_FLOAT, OP_RCP, "ds", FLOATS, ROUNDINGS},
    {"sqrt", UNIT_FLOAT, OP_SQRT, "ds", FLOATS, ROUNDINGS},
    {"abs", UNIT_FLOAT, OP_ABS, "ds", FLOATS, ".ftz"},
    {"neg", UNIT_FLOAT, OP_NEG, "ds", FLOATS, ".ftz"},
    {"min", UNIT_FLOAT, OP_MIN, "dss", FLOATS, ".ftz"},
    {"max", UNIT_FLOAT, OP_MAX, "dss", FLOATS, ".ftz"},
    {"copysign", UNIT_FLOAT, OP_COPYSIGN, "dss", FLOATS},
    {"cvt", UNIT_CONVERT, OP_CVT, "ds", B8 | INTEGERS | F16 | FLOATS,
     ROUNDINGS ".rni.rzi.rmi.rpi.sat"},
    {"setp", UNIT_COMPARE, OP_SETP, "pss", VALUES, COMPARISONS},
    {"set", UNIT_COMPARE, OP_SET, "dss", VALUES, COMPARISONS},
    {"testp", UNIT_COMPARE, OP_TESTP, "ps", FLOATS,
     ".finite.infinite.number.notanumber.normal.subnormal"},
    {"selp", UNIT_MOVE, OP_SELP, "dssp", VALUES},
    {"activemask", UNIT_MOVE, OP_ACTIVEMASK, "d", B32},
    {"and", UNIT_LOGIC, OP_AND, "ppp", PRED},
    {"or", UNIT_LOGIC, OP_OR, "ppp", PRED},
    {"xor", UNIT_LOGIC, OP_XOR, "ppp", PRED},
    {"not", UNIT_LOGIC, OP_NOT, "pp", PRED},
    {"atom.add", UNIT_ATOMIC, OP_ADD, "das", I32 | I64, ORDERINGS},
    {"atom.min", UNIT_ATOMIC, OP_MIN, "das", I32 | I64, ORDERINGS},
    {"atom.max", UNIT_ATOMIC, OP_MAX, "das", I32 | I64, ORDERINGS},
    {"atom.inc", UNIT_ATOMIC, OP_INC, "das", I32, ORDERINGS},
    {"atom.dec", UNIT_ATOMIC, OP_DEC, "das", I32, ORDERINGS},
    {"atom.and", UNIT_ATOMIC, OP_AND, "das", B32 | B64, ORDERINGS},
    {"atom.or", UNIT_ATOMIC, OP_OR, "das", B32 | B64, ORDERINGS},
    {"atom.xor", UNIT_ATOMIC, OP_XOR, "das", B32 | B64, ORDERINGS},
    {"atom.exch", UNIT_ATOMIC, OP_EXCH, "das", B32 | B64, ORDERINGS},
    {"atom.cas", UNIT_ATOMIC, OP_CAS, "dass", BITS, ORDERINGS},
    {"membar", UNIT_NOTHING, OP_NONE, "", UNTYPED, ".cta.gl.sys"},
    {"fence", UNIT_NOTHING, OP_NONE, "", UNTYPED, ".sc.acq_rel.cta.gpu.sys"},
    {"prefetch", UNIT_NOTHING, OP_PREFETCH, "a", UNTYPED, ".global.L1.L2"},
    {"bra", UNIT_CONTROL, OP_BRANCH, "l", UNTYPED, ".uni"},
    {"brx.idx", UNIT_CONTROL, OP_BRANCH_INDEXED, "sl", UNTYPED, ".uni"},
    {"ret", UNIT_CONTROL, OP_EXIT, "", UNTYPED, ".uni"},
    {"exit", UNIT_CONTROL, OP_EXIT, "", UNTYPED},
    {"trap", UNIT_CONTROL, OP_TRAP, "", UNTYPED},
    {"bar.warp.sync", UNIT_COLLECTIVE, OP_WARP_BARRIER, "s", UNTYPED},
    {"bar.sync", UNIT_CONTROL, OP_BARRIER, "s", UNTYPED, ".cta"},
    {"barrier.sync", UNIT_CONTROL, OP_BARRIER, "s", UNTYPED, ".cta.aligned"},
    {"bar.red.popc", UNIT_CONTROL, OP_BARRIER_COUNT, "dsp", I32, ".cta"},
    {"bar.red.and", UNIT_CONTROL, OP_BARRIER_AND, "psp", PRED, ".cta"},
    {"bar.red.or", UNIT_CONTROL, OP_BARRIER_OR, "psp", PRED, ".cta"},
    {"shfl.sync.up", UNIT_COLLECTIVE, OP_SHFL_UP, "dssss", B32},
    {"shfl.sync.down", UNIT_COLLECTIVE, OP_SHFL_DOWN, "dssss", B32},
    {"shfl.sync.bfly", UNIT_COLLECTIVE, OP_SHFL_BFLY, "dssss", B32},
    {"shfl.sync.idx", UNIT_COLLECTIVE, OP_SHFL_IDX, "dssss", B32},
    {"vote.sync.all", UNIT_COLLECTIVE, OP_VOTE_ALL, "pps", PRED},
    {"vote.sync.any", UNIT_COLLECTIVE, OP_VOTE_ANY, "pps", PRED},
    {"vote.sync.uni", UNIT_COLLECTIVE, OP_VOTE_UNI, "pps", PRED},
    {"vote.sync.ballot", UNIT_COLLECTIVE, OP_BALLOT, "dps", B32},
    {"match.sync.any", UNIT_COLLECTIVE, OP_MATCH_ANY, "dss", B32 | B64},
    {"match.sync.all", UNIT_COLLECTIVE, OP_MATCH_ALL, "dss", B32 | B64},
};

/* What optional modifiers mean. Those not listed are hints to caches and change no result. */
static const struct modifier {
    const char *name;
    uint8_t flags, space, rounding, accepted, combine, vector;
} modifiers[] = {
    {".global", .space = SPACE_GLOBAL},
    {".shared", .space = SPACE_SHARED},
    {".local", .space = SPACE_LOCAL},
    {".param", .space = SPACE_PARAM},
    {".const", .space = SPACE_CONST},
    {".v2", .vector = 2},
    {".v4", .vector = 4},
    {".rz", .rounding = ROUND_ZERO},
    {".rm", .rounding = ROUND_DOWN},
    {".rp", .rounding = ROUND_UP},
    {".rni", FLAG_INTEGRAL},
    {".rzi", FLAG_INTEGRAL, .rounding = ROUND_ZERO},
    {".rmi", FLAG_INTEGRAL, .rounding = ROUND_DOWN},
    {".rpi", FLAG_INTEGRAL, .rounding = ROUND_UP},
    {".cc", FLAG_CARRY_OUT},
    {".sat", FLAG_SATURATE},
    {".ftz", FLAG_FLUSH},
    {".clamp", FLAG_CLAMP},
    {".shiftamt", FLAG_SHIFT_AMOUNT},
    {".to", FLAG_FROM_GENERIC},
    {".and", .combine = OP_AND},
    {".or", .combine = OP_OR},
    {".xor", .combine = OP_XOR},
    {".eq", .accepted = IS_EQUAL},
    {".ne", .accepted = IS_LESS | IS_GREATER},
    {".lt", .accepted = IS_LESS},
    {".le", .accepted = IS_LESS | IS_EQUAL},
    {".gt", .accepted = IS_GREATER},
    {".ge", .accepted = IS_GREATER | IS_EQUAL},
    {".lo", .accepted = IS_LESS},
    {".ls", .accepted = IS_LESS | IS_EQUAL},
    {".hi", .accepted = IS_GREATER},
    {".hs", .accepted = IS_GREATER | IS_EQUAL},
    {".equ", .accepted = IS_UNORDERED | IS_EQUAL},
    {".neu", .accepted = IS_UNORDERED | IS_LESS | IS_GREATER},
    {".ltu", .accepted = IS_UNORDERED | IS_LESS},
    {".leu", .accepted = IS_UNORDERED | IS_LESS | IS_EQUAL},
    {".gtu", .accepted = IS_UNORDERED | IS_GREATER},
    {".geu", .accepted = IS_UNORDERED | IS_GREATER | IS_EQUAL},
    {".num", .accepted = IS_LESS | IS_EQUAL | IS_GREATER},
    {".nan", .accepted = IS_UNORDERED},
    {".finite", .accepted = IS_NORMAL | IS_SUBNORMAL},
    {".infinite", .accepted = IS_INFINITE},
    {".number", .accepted = IS_NORMAL | IS_SUBNORMAL | IS_INFINITE},
    {".notanumber", .accepted = IS_NAN},
    {".normal", .accepted = IS_NORMAL},
    {".subnormal", .accepted = IS_SUBNORMAL},
};

/* An instruction's first word, taken apart. */
struct spelling {
    struct token opcode, modifiers[8];
    int modifier_count, type_count;
    struct type types[2];
    unsigned type_set;
};

static const struct type_name *type_find(struct token name)
{
    for (size_t index = 0; index < COUNT_OF(type_names); index++)
        if (token_is(name, type_names[index].name))
            return &type_names[index];
    return NULL;
}

bool type_parse(struct token name, struct type *type)
{
    const struct type_name *found = type_find(name);
    if (found)
        *type = found->type;
    return found;
}

/* Takes what comes before the next dot; a modifier keeps its own. */
static struct token part_take(struct token *rest)
{
    struct token part = {rest->text, 1};
    while (part.length < rest->length && part.text[part.length] != '.')
        part.length++;
    *rest = (struct token){rest->text + part.length, rest->length - part.length};
    return part;
}

static bool list_has(const char *list, struct token part)
{
    for (const char *at = list; at && *at; at++) {
        int same = 0;
        while (same < part.length && at[same] == part.text[same])
            same++;
        if (same == part.length && (!at[same] || at[same] == '.'))
            return true;
    }
    return false;
}

static struct spelling spelling_read(struct parser *parser, struct token word)
{
    struct token rest = word;
    struct spelling spelling = {.opcode = part_take(&rest)};
    while (rest.length) {
        struct token part = part_take(&rest);
        const struct type_name *type = type_find(part);
        if (type ? spelling.type_count == 2
                 : spelling.modifier_count == COUNT_OF(spelling.modifiers))
            parser_fail(parser, "unsupported instruction", word);
        if (type) {
            spelling.types[spelling.type_count++] = type->type;
            spelling.type_set |= type->set;
        } else {
            spelling.modifiers[spelling.modifier_count++] = part;
        }
    }
    return spelling;
}

static bool form_matches(const struct form *form, const struct spelling *spelling)
{
    if (form->name[0] != spelling->opcode.text[0])
        return false;
    const char *required = strchrnul(form->name, '.');
    if (!token_equals(spelling->opcode, (struct token){form->name, (int)(required - form->name)}))
        return false;
    bool two_types = form->opcode == OP_CVT || form->opcode == OP_SET || form->opcode == OP_DP2A ||
                     form->opcode == OP_DP4A;
    if (spelling->type_set & ~form->types ||
        spelling->type_count != (form->types != UNTYPED) + two_types)
        return false;
    int missing = 0;
    for (const char *at = required; *at; at++)
        missing += *at == '.';
    for (int index = 0; index < spelling->modifier_count; index++) {
        if (list_has(required, spelling->modifiers[index]))
            missing--;
        else if (!list_has(form->optional, spelling->modifiers[index]))
            return false;
    }
    return !missing;
}

static void modifier_apply(struct token name, struct instruction *instruction)
{
    for (const struct modifier *at = modifiers; at < modifiers + COUNT_OF(modifiers); at++) {
        if (!token_is(name, at->name))
            continue;
        instruction->flags |= at->flags;
        instruction->space |= at->space;
        instruction->rounding |= at->rounding;
        instruction->accepted |= at->accepted;
        instruction->combine |= at->combine;
        if (at->vector)
            instruction->vector = at->vector;
        return;
    }
}

const char *form_decode(struct parser *parser, struct token word, struct instruction *instruction)
{
    struct spelling spelling = spelling_read(parser, word);
    /* red is atom with its result thrown away. */
    bool discards = token_is(spelling.opcode, "red");
    if (discards) {
        spelling.opcode = (struct token){"atom", 4};
        instruction->operand[instruction->operand_count++] = ROW_SINK;
    }
    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++) {
        if (!form_matches(form, &spelling))
            continue;
        instruction->unit = form->unit;
        instruction->opcode = form->opcode;
        instruction->flags = form->flags;
        instruction->type = spelling.types[0];
        instruction->source = spelling.types[spelling.type_count == 2];
        for (int index = 0; index < spelling.modifier_count; index++)
            if (list_has(form->optional, spelling.modifiers[index]))
                modifier_apply(spelling.modifiers[index], instruction);
        return form->operands + discards;
    }
    parser_fail(parser, "unsupported instruction", word);
}
