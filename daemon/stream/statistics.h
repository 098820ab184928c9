/* Counts how operations have ended, and how long they took from arrival to reply. */
#ifndef DAEMON_STREAM_STATISTICS_H
#define DAEMON_STREAM_STATISTICS_H

#include <jansson.h>
#include <stdint.h>

#include "compute/job.h"

/* There is one tally for each kind of job, and one for plans. */
enum statistic {
    STATISTIC_NONE,
    STATISTIC_FIRST_JOB_KIND,
    STATISTIC_PLAN = STATISTIC_FIRST_JOB_KIND + JOB_KIND_END,
    STATISTIC_END
};

/* `status` is 0 or a negative errno value. */
void statistics_count(enum statistic statistic, int status, uint64_t latency_ns);

/* Returns NULL if memory runs out. */
json_t *statistics_to_json(void);

#endif
