/* Operations with programs, made from choices. Most are valid, as in work.h. */
#ifndef TESTS_FUZZ_PROGRAM_WORK_H
#define TESTS_FUZZ_PROGRAM_WORK_H

#include "tests/fuzz/message.h"

/* Returns a kind of request that can have a program. */
unsigned choose_program_kind(struct choices *choices);

void choose_program_request(struct choices *choices, WireRequest *request);
void choose_program_step(struct choices *choices, WireStep *step);

#endif
