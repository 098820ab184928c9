/* The configuration's list of GPUs, as far as it can be checked without a driver. */
#ifndef DAEMON_CONFIG_GPU_LIST_H
#define DAEMON_CONFIG_GPU_LIST_H

#include <stddef.h>

#include "base/error.h"

/* Writes `text` as backend_options.selection, with its ranges spelled out; "all" becomes empty. */
int gpu_list_parse(char *list, size_t size, const char *text, struct error *error);

#endif
