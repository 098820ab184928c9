/* Numbers as text, in both directions. A result is written in the fewest digits that read back as
 * the same bits. */
#ifndef CLIENT_CTL_TERMINAL_NUMBER_H
#define CLIENT_CTL_TERMINAL_NUMBER_H

#include <gpuoffload.h>

#include "client/ctl/terminal/text.h"

/* As Python's repr(): "1.0", "1e+16", "nan", "-inf". */
struct text number_real(double value);

/* Element `index` of results of one of the types that gpuoffload_op_dtype() gives. */
struct text number_element(enum gpuoffload_dtype dtype, const void *elements, uint64_t index);

/* Rounded for people: "512 B", "1.5 MiB". */
struct text number_bytes(double bytes);

/* The whole string must be the number, in decimal. */
bool number_parse_integer(const char *string, int64_t *value);
bool number_parse_real(const char *string, double *value);

#endif
