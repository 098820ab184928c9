/*
 * Holds descriptors in reserve, so that a daemon which has run out of them can still feed its
 * watchdog and tell a new client why it is refused. Only the event loop may use them.
 */
#ifndef DAEMON_RUNTIME_SPARE_DESCRIPTOR_H
#define DAEMON_RUNTIME_SPARE_DESCRIPTOR_H

#include <stdbool.h>

enum spare_purpose {
    SPARE_FOR_MANAGER,
    SPARE_FOR_REFUSAL,
    SPARE_END
};

/* Opens the spares that are missing, as far as the limit allows. */
void spare_descriptors_keep(void);

/* Closes a spare to make room for a real descriptor. Returns false if it was missing. */
bool spare_descriptor_give_up(enum spare_purpose purpose);

#endif
