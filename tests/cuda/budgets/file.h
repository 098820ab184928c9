/* The file of budgets is either written or compared with, a word at a time and in the same order.
 */
#ifndef TESTS_CUDA_BUDGETS_FILE_H
#define TESTS_CUDA_BUDGETS_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Each is for 4 bytes moved, and an element of a narrower type counts as 4. */
struct counts {
    double instructions, float64_operations, kib_in_flight;
};

bool budgets_open(const char *path, bool is_recorded);
bool budgets_close(void);

void budgets_take_heading(void);

/* Runs one case of a line. Returns false if the line has none of this type. */
typedef bool case_counter(const void *line, uint32_t dtype, struct counts *counts);

/* Counts a case of each type. Returns how many have more than `allowance` times their budget of
 * instructions, or miss the rest of it. */
unsigned budgets_take_line(const char *work, const char *layout, double allowance,
                           case_counter *count, const void *line);

#endif
