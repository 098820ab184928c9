#include "tests/cuda/budgets/file.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "compute/dtype.h"

/* Another version of nvcc, or a harmless edit, moves the counts by less than this. */
#define TOLERANCE 1.1

static const uint32_t dtypes[] = {DTYPE_UINT8,   DTYPE_INT16, DTYPE_FLOAT16, DTYPE_INT32,
                                  DTYPE_FLOAT32, DTYPE_INT64, DTYPE_FLOAT64};

static FILE *file;
static bool records;

bool budgets_open(const char *path, bool is_recorded)
{
    records = is_recorded;
    file = fopen(path, records ? "w" : "r");
    return file;
}

bool budgets_close(void)
{
    return fclose(file) == 0;
}

/* The added terms cover the rounding in the file. */
static bool counts_fit(struct counts counts, struct counts budget)
{
    return counts.instructions <= (budget.instructions + 0.5) * TOLERANCE &&
           counts.float64_operations <= (budget.float64_operations + 0.05) * TOLERANCE &&
           counts.kib_in_flight >= (budget.kib_in_flight - 0.5) / TOLERANCE;
}

/* Writes the next word of the file, or reads it. */
static void word_exchange(char (*word)[32], int width)
{
    if (records)
        fprintf(file, "%*s", width, *word);
    else if (fscanf(file, "%31s", *word) != 1)
        fail_msg("the file of budgets ends early: record it again");
}

static void label_exchange(const char *label, int width)
{
    char word[32];
    snprintf(word, sizeof word, "%s", label);
    word_exchange(&word, width);
    if (strcmp(word, label) != 0)
        fail_msg("the file of budgets has '%s' in place of '%s': record it again", word, label);
}

/* Writes the counts to the file, or holds them to its next budget. */
static bool counts_exchange(struct counts counts, double allowance, const char *work,
                            const char *layout, uint32_t dtype)
{
    struct counts budget;
    char counted[32], recorded[32], *next;
    snprintf(counted, sizeof counted, "%.0f/%.1f/%.0f", counts.instructions,
             counts.float64_operations, counts.kib_in_flight);
    memcpy(recorded, counted, sizeof recorded);
    word_exchange(&recorded, 14);
    budget.instructions = strtod(recorded, &next);
    budget.float64_operations = strtod(next + (*next == '/'), &next);
    budget.kib_in_flight = strtod(next + (*next == '/'), &next);
    budget.instructions *= allowance;
    if (counts_fit(counts, budget))
        return true;
    print_error("%s, %s, %s: counted %s, but the budget is %s\n", work, layout, dtype_name(dtype),
                counted, recorded);
    return false;
}

static void line_end(void)
{
    if (records)
        fputc('\n', file);
}

void budgets_take_heading(void)
{
    label_exchange("instructions/float64/KiB", -24);
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        label_exchange(dtype_name(dtypes[i]), 14);
    line_end();
}

unsigned budgets_take_line(const char *work, const char *layout, double allowance,
                           case_counter *count, const void *line)
{
    unsigned misses = 0;
    label_exchange(work, -11);
    label_exchange(layout, -13);
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        struct counts counts;
        if (count(line, dtypes[i], &counts))
            misses += !counts_exchange(counts, allowance, work, layout, dtypes[i]);
        else
            label_exchange("-", 14);
    }
    line_end();
    return misses;
}
