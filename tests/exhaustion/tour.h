/* A client that calls every public function and checks the answers, up to the first failure. */
#ifndef TESTS_EXHAUSTION_TOUR_H
#define TESTS_EXHAUSTION_TOUR_H

#include "tests/client/session.h"

/* Zero it to start. */
struct tour {
    struct session session;
    struct gpuoffload *evicted;
    struct gpuoffload_buffer *device, *opened, *results;
    struct gpuoffload_event *event;
    struct gpuoffload_plan *plan;
    struct gpuoffload_expression *expression;
    struct gpuoffload_operation *store;
    struct gpuoffload_operation *timed, *halves[2];
    struct tally tally;
    char *status, *report;
};

int tour_run(struct tour *tour, const char *socket);
void tour_end(struct tour *tour);

#endif
