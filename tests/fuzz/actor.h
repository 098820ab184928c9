/*
 * A daemon played from choices. With every choice 0 it answers as a real one would. It has no
 * thread: it stands in for connect(), and takes a turn whenever the library would sleep.
 */
#ifndef TESTS_FUZZ_ACTOR_H
#define TESTS_FUZZ_ACTOR_H

#include "tests/fuzz/fuzz.h"

void actor_start(struct choices *choices);

/* Answers the next request, if there is one. */
bool actor_answer(void);

void actor_hang_up(void);

/* Has a signal end one of the library's next sleeps, counting from 1. */
void actor_signal_sleep(uint32_t number);

/* Returns whether that signal has come since the last call. */
bool actor_take_signal(void);

#endif
