/* The outline of a random job. A case chooses what it is about, and the rest is left to chance. */
#ifndef TESTS_BACKEND_SKETCH_H
#define TESTS_BACKEND_SKETCH_H

#include "tests/backend/trial.h"
#include "tests/backend/values.h"

enum layout {
    LAYOUT_DENSE,     /* each row is adjacent elements, and the next follows at once */
    LAYOUT_COLUMNS,   /* dense, with the rows along the fastest axis */
    LAYOUT_PADDED,    /* the interior of a larger dense array */
    LAYOUT_BROADCAST, /* one dense row for all */
    LAYOUT_SCATTERED, /* any order of axes, with steps, reversals and, if read only, zero strides */
    LAYOUT_PERMUTED,  /* any order of axes, of which a few are cropped */
};

enum segments {
    SEGMENTS_NONE,
    SEGMENTS_RAGGED,
    SEGMENTS_ONE_HUGE,
    SEGMENTS_BAD,
};

enum edges {
    EDGES_EQUAL,
    EDGES_INTEGERS, /* equal too; the source must be dense, and of integers */
    EDGES_EXPLICIT,
    EDGES_BAD,
};

struct sketch {
    uint32_t kind, flags;
    uint64_t walk[MAX_RANK], rows[MAX_RANK]; /* extents; 0 ends each list, but walk[0] may be 0 */
    uint32_t dtype, second_dtype;            /* the second is read by `dot` and by weights */
    enum layout layout, second_layout;       /* a copy's destination has the second layout */
    enum flavour flavour;
    uint32_t ops;
    enum segments segments;
    enum edges edges;
    uint32_t bins;
    uint32_t form; /* A store has only one instruction of this form, unless it is 0. */
    bool masked, exact, weighted;
    bool computed; /* The source, the second and the mask come from a program. */
    /* A gather's `rows` is the shape of each row of its array. */
    bool positions, fails;
};

/* Fills in a started trial's job and buffers. */
void sketch_build(const struct sketch *sketch, struct trial *trial);

#endif
