/* Copies and fills. */
#ifndef CLIENT_LIBRARY_WORK_COPY_H
#define CLIENT_LIBRARY_WORK_COPY_H

#include "client/library/work/submission.h"

/* Finishes a submission that has begun as a copy. Takes the lock itself. */
int copy_send(struct submission *submission, const struct gpuoffload_view *destination,
              const struct gpuoffload_view *source);

#endif
