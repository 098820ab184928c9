/* Reads the daemon's status, and prints JSON that is safe to show on a terminal. */
#ifndef CLIENT_CTL_TERMINAL_JSON_H
#define CLIENT_CTL_TERMINAL_JSON_H

#include <jansson.h>

#include "client/ctl/terminal/text.h"

/* These read a member of an object. One that is missing or null gives "" or 0. */
const char *member_string(const json_t *object, const char *key);
double member_number(const json_t *object, const char *key);
struct text member_integer_text(const json_t *object, const char *key);

/* Returns a sorted copy of `array`. `compare` is as for qsort() on pointers to json_t. */
json_t *elements_sorted(const json_t *array, int (*compare)(const void *, const void *));

/* Prints a value on one line. Unlike json_dumpf(), it writes the shortest form of each number and
 * escapes every character that utf8_is_unsafe(). */
void value_print(json_t *value);

#endif
