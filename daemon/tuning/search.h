/*
 * Decides which values of the knobs are best, from timings that someone else takes. It turns one
 * knob at a time, and holds a duel between the best values so far and each candidate. A duel is
 * several pairs of samples, in alternating order. A candidate is kept only if it gives the same
 * bits and clearly wins nearly every pair, which noise seldom does. A last duel, against the value
 * that the knob had before, measures the gain afresh.
 */
#ifndef DAEMON_TUNING_SEARCH_H
#define DAEMON_TUNING_SEARCH_H

#include "compute/backend.h"

#define SEARCH_MAX_PAIRS 41

struct search_limits {
    uint64_t reach;         /* candidates are within this factor of the present value */
    uint32_t pairs, losses; /* in a duel, and how many of them a candidate may lose */
};

struct knob_finding {
    uint64_t before;
    uint32_t candidates, wrong; /* how many were tried, and how many gave other bits */
    double speedup;             /* 0 if the value stays */
};

struct knob_search {
    struct search_limits limits;
    struct knob_values best;
    struct knob_finding findings[MAX_KNOBS];

    struct duel {
        uint32_t knob;
        uint64_t rival;
        bool measures_gain;
    } duels[MAX_KNOBS * (MAX_CANDIDATES + 1)];
    uint32_t duel_count, duel;

    /* These describe the duel in progress. */
    uint32_t samples, losses;
    uint64_t digest, ns[2];
    double ratios[SEARCH_MAX_PAIRS]; /* the rival's time over the best's */
};

void search_start(struct knob_search *search, const struct device_info *info,
                  const struct knob_values *present, const struct search_limits *limits);

/* Says which knob's jobs to time next, and with what values. Returns false when the search is
 * over. */
bool search_next(const struct knob_search *search, uint32_t *knob, struct knob_values *values);

/* Records how long those jobs took, and a digest of their results. */
void search_record(struct knob_search *search, uint64_t ns, uint64_t digest);

uint32_t search_percent(const struct knob_search *search);

#endif
