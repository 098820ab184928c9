/*
 * A pass is one job that runs queries from several searches of a matrix. It takes scratch memory at
 * the cost of its first search's user, goes to the device, and tells each search how it went.
 */
#ifndef DAEMON_RUN_PASS_H
#define DAEMON_RUN_PASS_H

#include <jansson.h>

#include "daemon/device/device.h"
#include "daemon/job_kinds/search.h"

/* A search that passes serve, one after another, until all its queries are done. */
struct pass_member {
    /* The owner sets these, and zeroes the rest. */
    struct search search;
    struct client *client;
    struct device *device;
    struct error *error; /* It gets a code only on failure. */
    bool is_timed;
    struct call when_over;

    struct list link;
    struct user_queue *queue; /* see search_queue.h; NULL once it is over */
    struct pass *pass;        /* NULL while it waits */
    uint64_t finished;        /* This many of its queries are done. */
    uint32_t taken;           /* This many more are in its pass. */
    uint32_t halvings;        /* A pass that it pays for is smaller by this power of two. */
    bool is_cancelled, has_started;
    uint64_t busy_ns;
};

struct pass {
    struct list members; /* The first one pays. */
    void (*done)(struct pass *pass);
    struct matrix_queue *queue;
    bool is_pooled, is_recalled;
    uint64_t started_ns;

    struct device_job device_job;
    struct job job;
    struct search_pass queries;
    struct slab_request scratch_request;
    struct hold *scratch;
    struct error error;
};

static inline struct pass_member *pass_member_of(struct list *link)
{
    return container_of(link, struct pass_member, link);
}

/*
 * Runs the `taken` queries of each member of a pass that is otherwise zeroed, and calls `done`,
 * perhaps before it returns. By then each member has more queries finished, has failed, or is to
 * try again in another pass.
 */
void pass_start(struct pass *pass);

/* Stops the pass if all its members are cancelled. */
void pass_check_cancelled(struct pass *pass);

/* Stops the pass so that its members try again in another, unless it ends first. None may resume
 * from earlier hits, since a stopped pass may have overwritten some of those. */
void pass_recall(struct pass *pass);

/* Gives the counts of queries and passes for the status, or NULL if memory runs out. */
json_t *passes_to_json(void);

#endif
