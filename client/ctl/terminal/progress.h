/* One progress bar on standard error, drawn only on a terminal and only once the wait shows. */
#ifndef CLIENT_CTL_TERMINAL_PROGRESS_H
#define CLIENT_CTL_TERMINAL_PROGRESS_H

#include <stdint.h>

/* `total_bytes` is 0 if it is not known. */
void progress_begin(uint64_t total_bytes);
void progress_advance(uint64_t bytes);

/* For work that is not counted in bytes. The caller sets the pace. */
void progress_show(const char *label, double fraction);

/* Erases the bar, if there is one. */
void progress_end(void);

#endif
