/*
 * A search run takes one run of a search through its passes. If the filter is an expression, it
 * goes through the matrix a block of rows at a time: it stores the filter's bytes for the block in
 * scratch memory, as a job of the search's own client, and then has passes search that block.
 */
#ifndef DAEMON_RUN_SEARCH_RUN_H
#define DAEMON_RUN_SEARCH_RUN_H

#include "daemon/run/run.h"

/*
 * Sets `run->searching`, and returns false only if memory runs out. `done` is called later, when
 * the run has its error or its outcome, and the search run is gone.
 */
bool search_run_start(struct run *run, void (*done)(struct run *run));

void search_run_cancel(struct search_run *searching);

#endif
