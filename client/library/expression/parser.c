#include "client/library/expression/parser.h"

#include "client/library/expression/function.h"
#include "client/library/expression/token.h"

/* From the loosest to the tightest. */
enum level {
    LEVEL_NONE,
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_COMPARISON,
    LEVEL_BIT_OR,
    LEVEL_BIT_XOR,
    LEVEL_BIT_AND,
    LEVEL_SHIFT,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_SIGN,
    LEVEL_POWER,
};

static const struct {
    const char *symbol;
    enum level level;
} binary_operators[] = {
    {"or", LEVEL_OR},         {"and", LEVEL_AND},       {"==", LEVEL_COMPARISON},
    {"!=", LEVEL_COMPARISON}, {"<", LEVEL_COMPARISON},  {"<=", LEVEL_COMPARISON},
    {">", LEVEL_COMPARISON},  {">=", LEVEL_COMPARISON}, {"|", LEVEL_BIT_OR},
    {"^", LEVEL_BIT_XOR},     {"&", LEVEL_BIT_AND},     {"<<", LEVEL_SHIFT},
    {">>", LEVEL_SHIFT},      {"+", LEVEL_SUM},         {"-", LEVEL_SUM},
    {"*", LEVEL_PRODUCT},     {"/", LEVEL_PRODUCT},     {"//", LEVEL_PRODUCT},
    {"%", LEVEL_PRODUCT},     {"**", LEVEL_POWER},
};

struct parser {
    struct graph *graph;
    variable_finder *find;
    void *context;
    struct token token;  /* the next one; after a failure, the end */
    const char *culprit; /* where the failure is */
    unsigned depth;
};

/* Call this after anything that can fail the graph, with the place to blame if it has. */
static void parser_blame(struct parser *parser, const char *place)
{
    if (parser->graph->status == 0)
        return;
    parser->culprit = parser->culprit ? parser->culprit : place;
    parser->token = (struct token){TOKEN_END, ""};
}

#define parser_fail(parser, place, code, ...)                                                      \
    (graph_fail((parser)->graph, code, __VA_ARGS__), parser_blame(parser, place))

/* Returns the token that it moves past. */
static struct token parser_advance(struct parser *parser)
{
    struct token passed = parser->token;
    if (parser->graph->status == 0)
        parser->graph->status = token_read(&parser->token, passed.start + passed.length);
    parser_blame(parser, parser->token.start);
    return passed;
}

static void parser_refuse_token(struct parser *parser, const char *expected)
{
    struct token token = parser->token;
    if (token.kind == TOKEN_END)
        parser_fail(parser, token.start, -EINVAL, "expected %s, but the text ends", expected);
    else
        parser_fail(parser, token.start, -EINVAL, "expected %s, not `%.*s`", expected, token.length,
                    token.start);
}

static void parser_close_parenthesis(struct parser *parser)
{
    if (!token_is(&parser->token, ")"))
        parser_refuse_token(parser, "an operator or `)`");
    parser_advance(parser);
}

static enum level parser_next_level(const struct parser *parser)
{
    for (size_t i = 0; i < sizeof binary_operators / sizeof *binary_operators; i++)
        if (token_is(&parser->token, binary_operators[i].symbol))
            return binary_operators[i].level;
    return LEVEL_NONE;
}

static struct value parser_apply(struct parser *parser, const struct token *symbol,
                                 const struct value *operands, uint32_t count)
{
    if (parser->graph->status < 0)
        return value_of_integer(0);
    const struct function *function = function_find(symbol->start, (size_t)symbol->length, count);
    struct value result = operator_apply(parser->graph, function, operands);
    parser_blame(parser, symbol->start);
    return result;
}

static struct value parse_from(struct parser *parser, enum level least);

/* The recursion has no other way to go deeper without limit. */
static struct value parse_nested(struct parser *parser, enum level least, const char *opening)
{
    if (parser->depth == GPUOFFLOAD_MAX_EXPRESSION_DEPTH) {
        parser_fail(parser, opening, -E2BIG, "the expression nests too deeply: the limit is %d",
                    GPUOFFLOAD_MAX_EXPRESSION_DEPTH);
        return value_of_integer(0);
    }
    parser->depth++;
    struct value value = parse_from(parser, least);
    parser->depth--;
    return value;
}

static struct value parse_call(struct parser *parser, const struct token *name)
{
    struct value arguments[FUNCTION_MAX_ARGUMENTS] = {[1] = value_of_integer(0)};
    const struct function *function = function_find(name->start, (size_t)name->length, 0);
    if (!function) {
        parser_fail(parser, name->start, -EINVAL, "there is no function `%.*s`", name->length,
                    name->start);
        return arguments[1];
    }
    uint32_t count = 0;
    do {
        struct value argument = parse_nested(parser, LEVEL_OR, parser_advance(parser).start);
        arguments[count < FUNCTION_MAX_ARGUMENTS ? count : 0] = argument;
        count++;
    } while (token_is(&parser->token, ","));
    parser_close_parenthesis(parser);
    uint32_t least = function->least_arguments, most = function->most_arguments;
    if (count < least || count > most)
        parser_fail(parser, name->start, -EINVAL, "`%s` takes %s%u argument%s, not %u",
                    function->name, least < most ? "at most " : "", most, most > 1 ? "s" : "",
                    count);
    return parser->graph->status < 0 ? arguments[0]
                                     : function_apply(parser->graph, function, arguments, count);
}

static struct value parse_name(struct parser *parser)
{
    struct token name = parser_advance(parser);
    struct value value = value_of_integer(0);
    if (token_is(&parser->token, "("))
        value = parse_call(parser, &name);
    else if (parser->graph->status < 0 ||
             parser->find(parser->context, name.start, (size_t)name.length, &value))
        ;
    else if (token_is(&name, "True") || token_is(&name, "False"))
        value = value_of_truth(parser->graph, token_is(&name, "True"));
    else if (token_is(&name, "pi") || token_is(&name, "inf") || token_is(&name, "nan"))
        value = value_of_real(*name.start == 'p' ? M_PI : *name.start == 'i' ? INFINITY : NAN);
    else
        graph_fail(parser->graph, -EINVAL, "there is no variable `%.*s`", name.length, name.start);
    parser_blame(parser, name.start);
    return value;
}

static struct value parse_operand(struct parser *parser, enum level least)
{
    const struct token *next = &parser->token;
    bool is_not = token_is(next, "not");
    if (token_is(next, "-") || token_is(next, "+") || token_is(next, "~") ||
        (is_not && least <= LEVEL_NOT)) {
        struct token symbol = parser_advance(parser);
        struct value operand = parse_nested(parser, is_not ? LEVEL_NOT : LEVEL_SIGN, symbol.start);
        return parser_apply(parser, &symbol, &operand, 1);
    }
    if (token_is(next, "(")) {
        struct value inner = parse_nested(parser, LEVEL_OR, parser_advance(parser).start);
        parser_close_parenthesis(parser);
        return inner;
    }
    if (next->kind == TOKEN_NUMBER)
        return parser_advance(parser).number;
    if (next->kind == TOKEN_NAME && !is_not && parser_next_level(parser) == LEVEL_NONE)
        return parse_name(parser);
    parser_refuse_token(parser, "a number, a name or `(`");
    return value_of_integer(0);
}

static struct value parse_rest(struct parser *parser, struct value left, enum level least);

/*
 * As in Python, `a < b < c` is `a < b and b < c`. But `x > 0 & y < 1` is then a chain too, which
 * its writer never means and NumPy refuses.
 */
static struct value parse_comparisons(struct parser *parser, struct value left)
{
    struct value truths[2];
    for (int count = 0; count == 0 || parser_next_level(parser) == LEVEL_COMPARISON; count = 1) {
        struct token symbol = parser_advance(parser);
        struct value operands[] = {left, parse_from(parser, LEVEL_SHIFT)};
        struct token bitwise = parser->token;
        left = operands[1] = parse_rest(parser, operands[1], LEVEL_BIT_OR);
        if (bitwise.start != parser->token.start && parser_next_level(parser) == LEVEL_COMPARISON)
            parser_fail(parser, bitwise.start, -EINVAL,
                        "`%c` binds tighter than a comparison; put each comparison in parentheses",
                        *bitwise.start);
        truths[count] = parser_apply(parser, &symbol, operands, 2);
        if (count > 0 && parser->graph->status == 0)
            truths[0] = value_apply(parser->graph, OPCODE_AND, truths[0], truths[1]);
        parser_blame(parser, symbol.start);
    }
    return truths[0];
}

/* Applies the operators that follow `left`, for as long as they bind at least this tightly. */
static struct value parse_rest(struct parser *parser, struct value left, enum level least)
{
    for (enum level level; (level = parser_next_level(parser)) >= least;) {
        if (level == LEVEL_COMPARISON) {
            left = parse_comparisons(parser, left);
            continue;
        }
        struct token symbol = parser_advance(parser);
        struct value operands[] = {left, level == LEVEL_POWER
                                             ? parse_nested(parser, LEVEL_SIGN, symbol.start)
                                             : parse_from(parser, level + 1)};
        left = parser_apply(parser, &symbol, operands, 2);
    }
    return left;
}

static struct value parse_from(struct parser *parser, enum level least)
{
    return parse_rest(parser, parse_operand(parser, least), least);
}

struct value expression_parse(struct graph *graph, const char *text, variable_finder *find,
                              void *context)
{
    struct parser parser = {graph, find, context, {TOKEN_END, text}};
    if (strnlen(text, GPUOFFLOAD_MAX_EXPRESSION_LENGTH + 1) > GPUOFFLOAD_MAX_EXPRESSION_LENGTH)
        parser_fail(&parser, text + GPUOFFLOAD_MAX_EXPRESSION_LENGTH, -E2BIG,
                    "the text is too long: the limit is %d bytes",
                    GPUOFFLOAD_MAX_EXPRESSION_LENGTH);
    parser_advance(&parser);
    struct value value = parse_from(&parser, LEVEL_OR);
    if (parser.token.kind != TOKEN_END)
        parser_refuse_token(&parser, "an operator");
    value = value_make_strong(graph, value);
    parser_blame(&parser, text);
    if (graph->status < 0)
        error_prefix(thread_error(), "column %td", parser.culprit - text + 1);
    return value;
}
