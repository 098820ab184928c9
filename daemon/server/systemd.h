/*
 * Tells the service manager how the daemon is doing. Without a manager, these functions do nothing.
 */
#ifndef DAEMON_SERVER_SYSTEMD_H
#define DAEMON_SERVER_SYSTEMD_H

#include <stdbool.h>
#include <stdint.h>

struct clients;

/* Reports readiness, and starts feeding the watchdog and refreshing the status line. */
void systemd_ready(struct clients *clients);

void systemd_reloading(void);

void systemd_reloaded(bool failed);

void systemd_stopping(void);

/* Asks for at least this long from now, whatever TimeoutStopSec= says. */
void systemd_extend_stop(uint64_t seconds);

/* Sets the status line that stays after the daemon has exited. */
void systemd_failed(const char *message);

#endif
