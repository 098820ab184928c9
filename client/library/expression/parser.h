/* Builds a graph from an expression's text, which has Python's syntax. */
#ifndef CLIENT_LIBRARY_EXPRESSION_PARSER_H
#define CLIENT_LIBRARY_EXPRESSION_PARSER_H

#include "client/library/expression/value.h"

/* Gives the value of a variable and returns true, or returns false if none has that name. */
typedef bool variable_finder(void *context, const char *name, size_t length, struct value *value);

/* Returns a value that is not weak. A failure is the graph's, and its message names the column. */
struct value expression_parse(struct graph *graph, const char *text, variable_finder *find,
                              void *context);

#endif
