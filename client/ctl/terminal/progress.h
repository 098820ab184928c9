/* Draws one progress bar on standard error, if that is a terminal and the wait is long enough to
 * notice. */
#ifndef CLIENT_CTL_TERMINAL_PROGRESS_H
#define CLIENT_CTL_TERMINAL_PROGRESS_H

#include <stdint.h>

/* `total_bytes` is 0 if it is not known. */
void progress_begin(uint64_t total_bytes);
void progress_advance(uint64_t bytes);

/* Shows work that is not counted in bytes. It redraws at every call. */
void progress_show(const char *label, double fraction);

/* Erases the bar, if there is one. */
void progress_end(void);

#endif
