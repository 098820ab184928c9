/* Runs the command that follows `--`. The daemon then serves only for as long as that runs. */
#ifndef DAEMON_SERVER_CHILD_PROCESS_H
#define DAEMON_SERVER_CHILD_PROCESS_H

#include <stdbool.h>

#include "base/error.h"

/* Saves the environment for the command, before a back end can change it. */
int child_process_prepare(char *const *arguments, struct error *error);

/* Starts it with GPUOFFLOAD_SOCKET set and no signal blocked. Returns 0 or, as a shell would, 127
 * if it was not found and 126 if it cannot be run. */
int child_process_start(const char *socket, struct error *error);

bool child_process_is_running(void);

void child_process_signal(int signal);

/* If it has ended, returns true with its exit status, or 128 plus the signal that killed it. */
bool child_process_reap(int *status);

#endif
