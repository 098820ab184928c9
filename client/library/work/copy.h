/* Turns copies and fills into requests. */
#ifndef CLIENT_LIBRARY_WORK_COPY_H
#define CLIENT_LIBRARY_WORK_COPY_H

#include "client/library/work/submission.h"

/* Makes a submission that has been begun into a copy, and sends it. It takes the lock itself. */
int copy_send(struct submission *submission, const struct gpuoffload_view *destination,
              const struct gpuoffload_view *source);

#endif
