/*
 * The values of an expression, with NumPy 2's types: how two types combine, and how a value is cast
 * to another. A weak value is a number written as in Python. It has no type of its own, and takes
 * that of the operand beside it.
 */
#ifndef CLIENT_LIBRARY_EXPRESSION_VALUE_H
#define CLIENT_LIBRARY_EXPRESSION_VALUE_H

#include "client/library/expression/graph.h"

/* A weak integer beyond this is held as this, and only its `real` is right. */
#define WEAK_INTEGER_LIMIT ((__int128)1 << 126)

struct value {
    uint32_t dtype; /* int64 or float64 if it is weak */
    bool is_weak;
    bool is_uniform; /* It comes only from numbers, and from arrays that repeat one element. */
    node_id node;    /* unless it is weak; an integer has been wrapped, and a float rounded */
    double real;
    __int128 integer;
};

static inline struct value value_of_node(uint32_t dtype, node_id node)
{
    return (struct value){.dtype = dtype, .node = node};
}

static inline struct value value_of_integer(__int128 integer)
{
    return (struct value){DTYPE_INT64, true, .real = (double)integer, .integer = integer};
}

static inline struct value value_of_real(double real)
{
    return (struct value){DTYPE_FLOAT64, true, .real = real};
}

static inline struct value value_of_truth(struct graph *graph, bool truth)
{
    return (struct value){DTYPE_BOOL, .is_uniform = true,
                          .node = graph_constant(graph, DTYPE_BOOL, truth)};
}

static inline bool value_is_weak_integer(struct value value)
{
    return value.is_weak && value.dtype == DTYPE_INT64;
}

static inline bool dtype_is_signed(uint32_t dtype)
{
    return dtype >= DTYPE_INT8 && dtype <= DTYPE_INT64;
}

/* Returns -1 if `integer` is below the range of the integer type, 1 if it is above, or else 0. */
int integer_compare_to_range(__int128 integer, uint32_t dtype);

/* Returns the type that these values have together, as numpy.result_type() does. */
uint32_t values_common_type(const struct value *values, uint32_t count);

/* Returns the least float type that NumPy takes to hold all of this type. */
uint32_t dtype_to_float(uint32_t dtype);

/* The result is never weak. A weak value that does not fit an integer type is a failure. */
struct value value_cast(struct graph *graph, struct value value, uint32_t dtype);

/* Gives a weak value the type that NumPy gives it alone. */
struct value value_make_strong(struct graph *graph, struct value value);

/* Applies one instruction in the type of `a`. `b` is cast to that. Nothing is wrapped or rounded.
 */
struct value value_apply(struct graph *graph, uint32_t opcode, struct value a, struct value b);

/* Wraps or rounds a result that was computed in a wider type than its own. */
struct value value_narrow(struct graph *graph, struct value value);

/* Gives `a` where the bool `condition` holds, and elsewhere `b`, cast to the type of `a`. */
struct value value_choose(struct graph *graph, struct value condition, struct value a,
                          struct value b);

#endif
