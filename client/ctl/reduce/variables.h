/* Reads the NAME=FILE arguments that give the variables of a request's expressions. */
#ifndef CLIENT_CTL_REDUCE_VARIABLES_H
#define CLIENT_CTL_REDUCE_VARIABLES_H

#include "client/ctl/reduce/request.h"

/* The name that a FILE with no name has in an expression. */
#define UNNAMED_VARIABLE "x"

bool argument_is_variable(const char *argument);

/* Gives a role to each of the arguments that the request's expressions name, and ignores the rest.
 */
void variables_parse(struct request *request, char *const *arguments, int count);

#endif
