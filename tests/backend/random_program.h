/* Draws random programs that obey the rules of compute/program.h. */
#ifndef TESTS_BACKEND_RANDOM_PROGRAM_H
#define TESTS_BACKEND_RANDOM_PROGRAM_H

#include "compute/program.h"
#include "tests/backend/random.h"

/*
 * `dtypes` has the type of each result, or DTYPE_NONE for one that the job lacks. The inputs get
 * their types, and nothing else.
 */
void random_program_draw(struct program *program, struct random *random,
                         const uint32_t dtypes[RESULT_END]);

/* Draws a program that stores one instruction of this form. Returns the type of its result. */
uint32_t random_program_of_form(struct program *program, struct random *random, uint32_t form);

#endif
