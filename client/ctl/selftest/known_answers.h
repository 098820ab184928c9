/*
 * Holds a device to answers that are known in advance, so that the CPU is not trusted blindly as
 * the reference. Most are for the ramp 0, 1, 2, ..., which spans several tiles.
 */
#ifndef CLIENT_CTL_SELFTEST_KNOWN_ANSWERS_H
#define CLIENT_CTL_SELFTEST_KNOWN_ANSWERS_H

#include "client/ctl/selftest/selftest.h"

void selftest_run_known(struct selftest *test);

#endif
