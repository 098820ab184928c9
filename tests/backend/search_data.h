/* Rows and queries for searches. All but the first kind are made to defeat the screen. */
#ifndef TESTS_BACKEND_SEARCH_DATA_H
#define TESTS_BACKEND_SEARCH_DATA_H

#include "compute/search/score.h"
#include "tests/backend/random.h"

enum search_data_kind {
    DATA_PLAIN,
    DATA_NEAR_TIES,  /* One row, with changes in the last places. */
    DATA_EQUAL,      /* One row throughout. */
    DATA_IMPROVING,  /* Each row is a larger multiple of one row. */
    DATA_OFFSET,     /* Small differences on top of a huge common value. */
    DATA_CANCELLING, /* The large products of a row and a query add up to nothing. */
    DATA_HUGE,       /* Some rows overflow float32, or float64. */
    DATA_TINY,       /* Some rows underflow it. */
    DATA_SPECIAL,    /* Some rows are zero, or have a NaN or an infinity. */
    DATA_END
};

struct search_data {
    uint32_t kind, columns;
    uint64_t seed; /* of what all rows and queries have in common */
};

const char *search_data_name(uint32_t kind);

/* Writes row number `row`, or a query if that is negative. A query is always finite. */
void search_data_write(const struct search_data *data, struct random *random,
                       struct search_vector vector, int64_t row);

/* Writes the nearest element that the type has. */
void search_element_write(struct search_vector vector, uint32_t column, double value);

uint32_t search_dtype_pick(struct random *random);

#endif
