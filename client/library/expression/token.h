/* Cuts an expression's text into numbers, names and symbols, which are written as in Python. */
#ifndef CLIENT_LIBRARY_EXPRESSION_TOKEN_H
#define CLIENT_LIBRARY_EXPRESSION_TOKEN_H

#include "client/library/expression/value.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NUMBER,
    TOKEN_NAME,
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    const char *start;
    int length;          /* Its characters are all printable ASCII. */
    struct value number; /* a weak value */
};

/* Reads the first token of `text`. After a failure, which it reports, only `start` is set. */
int token_read(struct token *token, const char *text);

static inline bool token_is(const struct token *token, const char *text)
{
    return token->start[0] == text[0] && strncmp(token->start, text, (size_t)token->length) == 0 &&
           text[token->length] == '\0';
}

#endif
