/* Prints and parses numbers. A result is printed in the fewest digits that read back as the same
 * bits. */
#ifndef CLIENT_CTL_TERMINAL_NUMBER_H
#define CLIENT_CTL_TERMINAL_NUMBER_H

#include <gpuoffload.h>

#include "client/ctl/terminal/text.h"

/* Writes it as Python's repr() does: "1.0", "1e+16", "nan", "-inf". */
struct text number_real(double value);

/* Writes one element of an array whose type is one that gpuoffload_op_dtype() gives. */
struct text number_element(enum gpuoffload_dtype dtype, const void *elements, uint64_t index);

/* Writes a number of one of those types. */
struct text number_text(const struct gpuoffload_number *number);

/* Compares two integers exactly, and any other numbers as float64. */
bool number_is_less(const struct gpuoffload_number *a, const struct gpuoffload_number *b);

/* Rounds a size for people to read: "512 B", "1.5 MiB". */
struct text number_bytes(double bytes);

/* The whole string must be the number, in decimal. */
bool number_parse_integer(const char *string, int64_t *value);
bool number_parse_real(const char *string, double *value);

/* Gives an int64 or else a uint64 if the string is one, and otherwise a float64. */
bool number_parse(const char *string, struct gpuoffload_number *number);

#endif
