/* What a program can do with the handle of an operation that it has submitted. */
#ifndef CLIENT_LIBRARY_WORK_OPERATION_H
#define CLIENT_LIBRARY_WORK_OPERATION_H

#include "client/library/state/operation_table.h"

/* Takes the lock itself and waits. Fails unless the operation succeeded and its reply has this
 * `content`. `kind` completes the message "the operation is not ...". */
int operation_wait_for_content(struct gpuoffload_operation *operation, enum reply_content content,
                               const char *kind);

#endif
