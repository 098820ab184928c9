/* Makes the expressions of a request, over whichever views of its variables are in hand. */
#ifndef CLIENT_CTL_REDUCE_EXPRESSIONS_H
#define CLIENT_CTL_REDUCE_EXPRESSIONS_H

#include "client/ctl/reduce/reduction.h"

/* Finds the type of each computed operand, so that a mistake is refused before any data is read. */
void expressions_check(struct reduction *reduction);

/* Fills in the views of the computed operands. Those of an earlier call become invalid. */
void expressions_bind(struct reduction *reduction, struct views *views);

/* Reports the warnings that the expressions have given, and frees them. */
void expressions_finish(struct reduction *reduction);

#endif
