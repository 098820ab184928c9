/* The operators and functions of expressions. Each has the types and values of NumPy's. */
#ifndef CLIENT_LIBRARY_EXPRESSION_FUNCTION_H
#define CLIENT_LIBRARY_EXPRESSION_FUNCTION_H

#include "client/library/expression/value.h"

#define FUNCTION_MAX_ARGUMENTS 3

struct function;

/* An optional argument that was left out is the weak integer 0. */
typedef struct value function_builder(struct graph *graph, const struct function *function,
                                      const struct value *arguments);

struct function {
    const char *name; /* or an operator's symbol */
    uint32_t least_arguments, most_arguments;
    function_builder *build;
    uint32_t parameter; /* usually an opcode */
};

/* Returns the first function with this name that takes at least `arguments`, or NULL. */
const struct function *function_find(const char *name, size_t length, uint32_t arguments);

struct value function_apply(struct graph *graph, const struct function *function,
                            const struct value *arguments, uint32_t count);

/* Applies an operator. On weak values alone, it gives a weak value, as it does in Python. */
struct value operator_apply(struct graph *graph, const struct function *function,
                            const struct value *operands);

#endif
