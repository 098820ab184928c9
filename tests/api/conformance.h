/* The groups of the conformance suite. Each runs its tests and returns how many failed. */
#ifndef TESTS_API_CONFORMANCE_H
#define TESTS_API_CONFORMANCE_H

int copy_tests_run(void);
int reduce_tests_run(void);
int edge_tests_run(void);
int histogram_tests_run(void);
int partial_tests_run(void);
int refusal_tests_run(void);
int stream_tests_run(void);
int plan_tests_run(void);
int name_tests_run(void);
int expression_tests_run(void);

#endif
