/* Reads the structure of a PTX module: its directives, variables, kernels and scopes. */
#include <stdlib.h>
#include <string.h>

#include "tests/sim/ptx/parser.h"

enum {
    MAX_VARIABLE_BYTES = 1 << 20
};

struct variable {
    struct token name;
    uint32_t size, element_size, alignment; /* the size is 0 for name[] */
};

static struct type type_expect(struct parser *parser)
{
    struct type type;
    struct token name = parser_take(parser);
    if (!type_parse(name, &type))
        parser_fail(parser, "unsupported type", name);
    return type;
}

static struct variable variable_parse(struct parser *parser)
{
    uint64_t alignment = parser_accept(parser, ".align") ? parser_number(parser) : 0;
    uint32_t element_size = type_expect(parser).bits / 8;
    /* What a pointer parameter is promised to point at. */
    while (parser_accept(parser, ".ptr") || parser_accept(parser, ".global"))
        if (parser_accept(parser, ".align"))
            parser_number(parser);
    struct token name = parser_take(parser);
    uint64_t count = 1;
    if (parser_accept(parser, "[")) {
        count = parser_at_number(parser) ? parser_number(parser) : 0;
        parser_expect(parser, "]");
    }
    if (!element_size || count > MAX_VARIABLE_BYTES || alignment > MAX_VARIABLE_BYTES)
        parser_fail(parser, "unsupported variable", name);
    return (struct variable){name, count * element_size, element_size,
                             alignment ? alignment : element_size};
}

/* Puts the variable after the `used` bytes of its space, and returns its offset. */
static uint32_t variable_place(struct parser *parser, struct variable variable, enum space space,
                               size_t used)
{
    uint32_t offset = round_up(used, variable.alignment);
    symbol_add(parser, (struct symbol){variable.name, SYMBOL_ADDRESS, space_base(space) + offset});
    return offset;
}

static void shared_parse(struct parser *parser)
{
    struct variable variable = variable_parse(parser);
    symbol_add(parser, (struct symbol){variable.name, SYMBOL_SHARED, .size = variable.size,
                                       .alignment = variable.alignment});
    parser_expect(parser, ";");
}

static void local_parse(struct parser *parser)
{
    struct kernel *kernel = parser->kernel;
    struct variable variable = variable_parse(parser);
    kernel->local_bytes =
        variable_place(parser, variable, SPACE_LOCAL, kernel->local_bytes) + variable.size;
    parser_expect(parser, ";");
}

static void table_parse(struct parser *parser)
{
    struct program *program = parser->program;
    struct variable variable = variable_parse(parser);
    size_t offset = variable_place(parser, variable, SPACE_CONST, program->table_bytes);
    uint8_t *tables = sim_allocate(offset + variable.size);
    if (program->tables)
        memcpy(tables, program->tables, program->table_bytes);
    free(program->tables);
    program->tables = tables;
    program->table_bytes = offset + variable.size;
    if (parser_accept(parser, "=")) {
        bool braced = parser_accept(parser, "{");
        do {
            uint64_t value = parser_number(parser);
            if (offset == program->table_bytes)
                parser_fail(parser, "too many values for", variable.name);
            memcpy(tables + offset, &value, variable.element_size);
            offset += variable.element_size;
        } while (parser_accept(parser, ","));
        if (braced)
            parser_expect(parser, "}");
    }
    parser_expect(parser, ";");
}

static void registers_parse(struct parser *parser, struct type type)
{
    do {
        struct symbol symbol = {.name = parser_take(parser), .value = parser->kernel->row_count};
        symbol.kind = type.kind == KIND_PREDICATE ? SYMBOL_PREDICATE : SYMBOL_REGISTER;
        if (parser_accept(parser, "<")) {
            symbol.range = parser_number(parser);
            parser_expect(parser, ">");
        }
        parser->kernel->row_count += symbol.range ? symbol.range : 1;
        symbol_add(parser, symbol);
    } while (parser_accept(parser, ","));
    parser_expect(parser, ";");
}

/* The targets of brx.idx become a run of branches, after one that jumps over them all. */
static void branch_targets_parse(struct parser *parser)
{
    struct instruction branch = {UNIT_CONTROL, OP_BRANCH, .guard = ROW_TRUE, .line = parser->line};
    uint32_t head = parser->kernel->code_count;
    instruction_emit(parser, branch);
    do {
        label_use(parser, parser_take(parser));
        instruction_emit(parser, branch);
    } while (parser_accept(parser, ","));
    parser_expect(parser, ";");
    parser->kernel->code[head].target = parser->kernel->code_count;
}

static void statement_parse(struct parser *parser)
{
    struct type type;
    if (token_is(parser->token, ".loc") || token_is(parser->token, ".pragma")) {
        parser_skip_line(parser);
        return;
    }
    struct token first = parser_take(parser);
    if (token_is(first, ".reg"))
        registers_parse(parser, type_expect(parser));
    else if (first.length > 4 && token_is((struct token){first.text, 4}, ".reg") &&
             type_parse((struct token){first.text + 4, first.length - 4}, &type))
        registers_parse(parser, type);
    else if (token_is(first, ".shared"))
        shared_parse(parser);
    else if (token_is(first, ".local"))
        local_parse(parser);
    else if (token_is(first, ".branchtargets"))
        branch_targets_parse(parser);
    else if (parser_accept(parser, ":"))
        label_define(parser, first);
    else
        instruction_parse(parser, first);
}

/* Scopes are numbered from 1; 0 is the module. */
static void scope_parse(struct parser *parser)
{
    uint32_t parent = parser->scope;
    size_t symbol_count = parser->symbol_count;
    parser->scope_parents = sim_grow(parser->scope_parents, parser->scope_count, sizeof parent);
    parser->scope_parents[parser->scope_count++] = parent;
    parser->scope = parser->scope_count;
    parser_expect(parser, "{");
    while (!parser_accept(parser, "}")) {
        if (token_is(parser->token, "{"))
            scope_parse(parser);
        else
            statement_parse(parser);
    }
    parser->scope = parent;
    parser->symbol_count = symbol_count;
}

static void parameter_parse(struct parser *parser)
{
    struct kernel *kernel = parser->kernel;
    parser_expect(parser, ".param");
    struct variable variable = variable_parse(parser);
    uint32_t offset = variable_place(parser, variable, SPACE_PARAM, kernel->parameter_bytes);
    kernel->parameters =
        sim_grow(kernel->parameters, kernel->parameter_count, sizeof *kernel->parameters);
    kernel->parameters[kernel->parameter_count++] = (struct parameter){offset, variable.size};
    kernel->parameter_bytes = offset + variable.size;
    if (kernel->parameter_bytes > PTX_MAX_PARAMETER_BYTES)
        parser_fail(parser, "more than 4096 bytes of parameters with", variable.name);
}

static void bounds_parse(struct parser *parser)
{
    for (;;) {
        if (parser_accept(parser, ".maxntid")) {
            parser->kernel->max_threads = parser_number(parser);
            while (parser_accept(parser, ","))
                parser->kernel->max_threads *= parser_number(parser);
        } else if (parser_accept(parser, ".minnctapersm")) {
            parser->kernel->resident_blocks = parser_number(parser);
        } else if (parser_accept(parser, ".maxnreg")) {
            parser_number(parser);
        } else {
            return;
        }
    }
}

static void kernel_parse(struct parser *parser)
{
    struct program *program = parser->program;
    struct token name = parser_take(parser);
    program->kernels = sim_grow(program->kernels, program->kernel_count, sizeof(struct kernel));
    parser->kernel = &program->kernels[program->kernel_count++];
    *parser->kernel = (struct kernel){
        .name = memcpy(sim_allocate(name.length + 1), name.text, name.length),
        .max_threads = PTX_MAX_THREADS,
        .resident_blocks = 1,
        .row_count = FIXED_ROWS,
    };
    size_t symbol_count = parser->symbol_count;
    if (parser_accept(parser, "(") && !parser_accept(parser, ")")) {
        do
            parameter_parse(parser);
        while (parser_accept(parser, ","));
        parser_expect(parser, ")");
    }
    bounds_parse(parser);
    scope_parse(parser);
    instruction_emit(parser, (struct instruction){UNIT_CONTROL, OP_EXIT, .guard = ROW_TRUE});
    labels_resolve(parser);
    parser->symbol_count = symbol_count;
}

/* The digits of "8.0" or "sm_75" as one number. */
static unsigned digits_parse(struct parser *parser)
{
    struct token token = parser_take(parser);
    unsigned number = 0;
    for (int index = 0; index < token.length; index++)
        if (token.text[index] >= '0' && token.text[index] <= '9')
            number = number * 10 + token.text[index] - '0';
    return number;
}

static void directive_parse(struct parser *parser)
{
    if (parser_accept(parser, ".visible") || parser_accept(parser, ".weak") ||
        parser_accept(parser, ".extern"))
        return;
    if (token_is(parser->token, ".file"))
        parser_skip_line(parser);
    else if (parser_accept(parser, ".section")) /* names for -lineinfo */
        while (!token_is(parser_take(parser), "}"))
            ;
    else if (parser_accept(parser, ".entry"))
        kernel_parse(parser);
    else if (parser_accept(parser, ".shared"))
        shared_parse(parser);
    else if (parser_accept(parser, ".const") || parser_accept(parser, ".global"))
        table_parse(parser);
    else
        parser_fail(parser, "unsupported directive", parser->token);
}

static bool module_parse(struct parser *parser)
{
    if (setjmp(parser->failure))
        return false;
    parser_take(parser);
    parser_expect(parser, ".version");
    parser->program->version = digits_parse(parser);
    parser_expect(parser, ".target");
    parser->program->target = digits_parse(parser);
    parser_expect(parser, ".address_size");
    parser_expect(parser, "64");
    while (parser->token.length)
        directive_parse(parser);
    return true;
}

struct program *program_load(const char *text, size_t size)
{
    struct program *program = sim_allocate(sizeof *program);
    struct parser parser = {
        .next = text, .end = text + strnlen(text, size), .line = 1, .program = program};
    bool parsed = module_parse(&parser);
    free(parser.symbols);
    free(parser.labels);
    free(parser.jumps);
    free(parser.scope_parents);
    if (parsed)
        return program;
    program_free(program);
    return NULL;
}

void program_free(struct program *program)
{
    for (size_t index = 0; index < program->kernel_count; index++) {
        struct kernel *kernel = &program->kernels[index];
        free(kernel->name);
        free(kernel->parameters);
        free(kernel->code);
        free(kernel->constants);
    }
    free(program->kernels);
    free(program->tables);
    free(program);
}
