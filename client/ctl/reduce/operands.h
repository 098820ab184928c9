/* Opens the arrays that a reduction reads, checks that they fit together, and loads them. */
#ifndef CLIENT_CTL_REDUCE_OPERANDS_H
#define CLIENT_CTL_REDUCE_OPERANDS_H

#include "client/ctl/reduce/reduction.h"

/* Opens each file or name of the request, without reading its elements, and starts the stream. */
void operands_open_each(struct reduction *reduction);

/* Does the same, and checks that they fit together element by element. */
void operands_open(struct reduction *reduction);
void operands_close(struct reduction *reduction);

/* Reads one operand into a buffer, if it is a file. `place` and `reason` are as for input_load().
 */
void operand_load(struct reduction *reduction, enum role role, int place, const char *reason);

/* Loads all files but the edges into pinned memory. If the source is a named array, they go to its
 * device instead. */
void operands_load(struct reduction *reduction, const char *reason);

#endif
