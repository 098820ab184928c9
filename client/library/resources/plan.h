/*
 * A plan gathers its steps here, and goes to the daemon in one request. Its events never do: a
 * record notes how many steps its stream has, and a later wait becomes a step that waits for them.
 */
#ifndef CLIENT_LIBRARY_RESOURCES_PLAN_H
#define CLIENT_LIBRARY_RESOURCES_PLAN_H

#include "client/library/work/submission.h"

/* Adds a submission to the plan that owns its stream. After a failure the plan is unchanged. */
int plan_record(const struct submission *submission);

#endif
