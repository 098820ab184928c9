/*
 * JSON to and from text. When an allocation fails there, jansson may drop some bytes and carry on,
 * or blame the text, so these watch its allocations themselves.
 */
#ifndef DAEMON_RUNTIME_JSON_H
#define DAEMON_RUNTIME_JSON_H

#include <jansson.h>

#include "base/error.h"

/* Before there is a second thread. */
void json_watch_allocations(void);

/* Fails with -EINVAL or -ENOMEM. */
int json_parse_checked(const char *text, size_t size, json_t **document, struct error *error);

/* Text to release with free(). NULL for want of memory, or if `document` is. */
char *json_print_checked(const json_t *document, size_t flags);

#endif
