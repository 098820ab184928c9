#include "client/library/expression/token.h"

#include <stdio.h>
#include <stdlib.h>

/* The greatest float64 has 309 digits. */
#define MAX_DIGITS 400
#define MAX_EXPONENT 100000

/* The functions of <ctype.h> would depend on the program's locale. */
static int digit_value(char character)
{
    if (character >= '0' && character <= '9')
        return character - '0';
    char lower = (char)(character | 0x20);
    return lower >= 'a' && lower <= 'z' ? lower - 'a' + 10 : 99;
}

static bool is_in_name(char character)
{
    return digit_value(character) < 36 || character == '_';
}

struct digits {
    int count;
    __int128 integer; /* up to WEAK_INTEGER_LIMIT */
    char text[MAX_DIGITS + 16];
};

/* Adds a run of digits, which may have single underscores between them. Returns its end. */
static const char *digits_read(struct digits *digits, const char *at, int base)
{
    for (; digit_value(*at) < base; at += at[1] == '_' && digit_value(at[2]) < base ? 2 : 1) {
        if (digits->count < MAX_DIGITS)
            digits->text[digits->count] = *at;
        digits->count++;
        bool fits = digits->integer <= (WEAK_INTEGER_LIMIT - digit_value(*at)) / base;
        digits->integer = fits ? digits->integer * base + digit_value(*at) : WEAK_INTEGER_LIMIT;
    }
    return at;
}

static const char *exponent_read(const char *at, int *exponent)
{
    const char *first = at + 1 + (at[1] == '+' || at[1] == '-');
    struct digits digits = {0};
    const char *end = digits_read(&digits, first, 10);
    int size = digits.integer < MAX_EXPONENT ? (int)digits.integer : MAX_EXPONENT;
    *exponent += at[1] == '-' ? -size : size;
    return digits.count > 0 ? end : at;
}

/* strtod() is given no decimal point, because the locale chooses what that is. */
static const char *decimal_read(struct digits *digits, const char *start, struct value *number)
{
    const char *whole_end = digits_read(digits, start, 10), *end = whole_end;
    int exponent = digits->count;
    if (*end == '.')
        end = digits_read(digits, end + 1, 10);
    exponent -= digits->count;
    if (*end == 'e' || *end == 'E')
        end = exponent_read(end, &exponent);
    int kept = digits->count < MAX_DIGITS ? digits->count : MAX_DIGITS;
    snprintf(digits->text + kept, sizeof digits->text - (size_t)kept, "e%d", exponent);
    *number = end == whole_end ? value_of_integer(digits->integer) : value_of_real(0);
    number->real = strtod(digits->text, NULL);
    return end;
}

static int number_read(struct token *token)
{
    const char *start = token->start, *end;
    char mark = (char)(start[0] == '0' ? start[1] | 0x20 : 0);
    int base = mark == 'x' ? 16 : mark == 'o' ? 8 : mark == 'b' ? 2 : 10;
    struct digits digits = {0};
    if (base == 10) {
        end = decimal_read(&digits, start, &token->number);
    } else {
        end = digits_read(&digits, start + 2, base);
        token->number = value_of_integer(digits.integer);
    }
    bool is_malformed = digits.count == 0;
    for (; is_in_name(*end) || *end == '.'; end++)
        is_malformed = true;
    token->length = (int)(end - start);
    if (digits.count > MAX_DIGITS)
        return report(-E2BIG, "the number has too many digits: the limit is %d", MAX_DIGITS);
    if (is_malformed)
        return report(-EINVAL, "`%.*s` is not a number", token->length, start);
    if (!value_is_weak_integer(token->number))
        return 0;
    if (base == 10 && start[0] == '0' && digits.integer != 0)
        return report(-EINVAL, "an integer cannot start with 0; write octal as in 0o17");
    if (isinf(token->number.real) || (base != 10 && digits.integer == WEAK_INTEGER_LIMIT))
        return report(-EOVERFLOW, "the integer is too large");
    return 0;
}

static int symbol_read(struct token *token)
{
    char first = token->start[0], second = token->start[1];
    bool is_pair =
        (second == first && strchr("*/<>", first)) || (second == '=' && strchr("=!<>", first));
    token->length = is_pair ? 2 : 1;
    if (first == second && (first == '&' || first == '|'))
        return report(-EINVAL, "there is no `%c%c`; write `%s`", first, first,
                      first == '&' ? "and" : "or");
    if (is_pair || strchr("+-*/%&|^~<>(),", first))
        return 0;
    if (first == '=' || first == '!')
        return report(-EINVAL, "there is no `%c`; write `%s`", first, first == '=' ? "==" : "not");
    if (first > ' ' && first <= '~')
        return report(-EINVAL, "`%c` has no meaning in an expression", first);
    return report(-EINVAL, "the byte 0x%02x has no meaning in an expression, which is ASCII",
                  (unsigned char)first);
}

int token_read(struct token *token, const char *text)
{
    text += strspn(text, " \t\r\n");
    *token = (struct token){TOKEN_END, text};
    if (*text == '\0')
        return 0;
    if (digit_value(text[*text == '.']) < 10) {
        token->kind = TOKEN_NUMBER;
        return number_read(token);
    }
    token->kind = is_in_name(*text) ? TOKEN_NAME : TOKEN_SYMBOL;
    while (is_in_name(text[token->length]))
        token->length++;
    return token->kind == TOKEN_NAME ? 0 : symbol_read(token);
}
