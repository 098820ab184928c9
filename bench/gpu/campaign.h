/*
 * Works through cases of the grid until they or the time run out. They are taken in a scattered
 * order, so that those done are a fair sample of all. A child process does them, so that what is
 * done is still reported if it crashes or the GPU hangs.
 */
#ifndef BENCH_GPU_CAMPAIGN_H
#define BENCH_GPU_CAMPAIGN_H

#include "bench/grid/cases.h"

enum verdict {
    VERDICT_LEFT_OUT,
    VERDICT_FAILED,
    VERDICT_RIGHT,
};

struct finding {
    enum verdict verdict;
    double of_read, of_ceiling; /* our speed as a share of each; 0 if it was not timed */
};

struct campaign {
    struct grid grid;
    uint64_t size;
    unsigned seconds, most_cases;
    struct finding *findings; /* one for each case */
};

/* Reads the command line, which may replace any of the `defaults`. */
struct campaign campaign_parse(int argc, char **argv, struct grid_options defaults);

/* The child calls `start` once, and then `examine` for each case. */
void campaign_run(struct campaign *campaign, void (*start)(const struct campaign *),
                  struct finding (*examine)(const struct grid_case *));

/* Says how many cases were right, and which failed or were left out. Returns an exit status. */
int campaign_conclude(struct campaign *campaign, const char *what_right_means);

#endif
