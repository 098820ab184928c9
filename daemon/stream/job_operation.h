/* A job of any kind, as an operation of a stream. */
#ifndef DAEMON_STREAM_JOB_OPERATION_H
#define DAEMON_STREAM_JOB_OPERATION_H

#include "daemon/stream/stream.h"

extern const struct operation_type job_operation_type;

#endif
