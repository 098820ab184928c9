/* The fill: it writes one value to every element of a view. */
#ifndef DAEMON_JOB_KINDS_FILL_H
#define DAEMON_JOB_KINDS_FILL_H

#include "daemon/check/work.h"

/* Makes work that fills a new device buffer with zeros. It holds no reference to the buffer, and
 * needs no release. */
void fill_prepare_clearing(struct work *work, struct buffer *buffer);

#endif
