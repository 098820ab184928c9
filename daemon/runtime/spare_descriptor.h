/*
 * Descriptors held in reserve, so that a daemon which has run out can still feed its watchdog, and
 * say so to a client. For the event loop only.
 */
#ifndef DAEMON_RUNTIME_SPARE_DESCRIPTOR_H
#define DAEMON_RUNTIME_SPARE_DESCRIPTOR_H

#include <stdbool.h>

enum spare_purpose {
    SPARE_FOR_MANAGER,
    SPARE_FOR_REFUSAL,
    SPARE_END
};

/* Takes those that are missing, as far as any are free. */
void spare_descriptors_keep(void);

/* Returns false if it was missing. */
bool spare_descriptor_give_up(enum spare_purpose purpose);

#endif
