/* Python's arithmetic on integers that are written in an expression, such as 2**31 - 1. */
#ifndef CLIENT_LIBRARY_EXPRESSION_WEAK_INTEGER_H
#define CLIENT_LIBRARY_EXPRESSION_WEAK_INTEGER_H

#include "client/library/expression/value.h"

/* The opcode has two operands and an integer result. A power's exponent is not negative. */
struct value weak_integers_apply(struct graph *graph, uint32_t opcode, __int128 a, __int128 b);

#endif
