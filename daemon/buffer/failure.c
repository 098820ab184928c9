#include "daemon/buffer/failure.h"

#include <stdio.h>
#include <stdlib.h>

#define RESERVE_COUNT 16

/* These are used when memory runs out. One with no references is free. */
static struct failure reserve[RESERVE_COUNT];

/* This is used when the reserve has run out too. It is shared, so nobody can acknowledge it. */
static struct failure unrecorded = {
    .references = 1, .is_orphaned = true, .message = "the daemon had no memory to keep the reason"};

struct failure *failure_new(const char *message)
{
    struct failure *failure = malloc(sizeof *failure);
    bool is_allocated = failure != NULL;
    for (size_t i = 0; !failure && i < RESERVE_COUNT; i++)
        if (reserve[i].references == 0)
            failure = &reserve[i];
    if (!failure)
        return failure_hold(&unrecorded);
    *failure = (struct failure){.references = 1, .is_allocated = is_allocated};
    snprintf(failure->message, sizeof failure->message, "%s", message);
    return failure;
}

struct failure *failure_hold(struct failure *failure)
{
    if (failure)
        failure->references++;
    return failure;
}

void failure_put(struct failure *failure)
{
    if (failure && --failure->references == 0 && failure->is_allocated)
        free(failure);
}

void failure_acknowledge(struct failure **failure)
{
    if (*failure && *failure != &unrecorded)
        (*failure)->is_acknowledged = true;
    failure_put(*failure);
    *failure = NULL;
}
