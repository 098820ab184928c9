/*
 * Decides whose slice runs next: users take turns, a user's clients take turns within its turn,
 * and a client's jobs within theirs. A turn lasts until FAIR_TURN has been charged, so many small
 * jobs that wait together get the same share of the device as one large one. Jobs that follow one
 * another each join the back of the queue. The caller does the locking.
 */
#ifndef COMPUTE_FAIR_QUEUE_H
#define COMPUTE_FAIR_QUEUE_H

#include <stdint.h>

#include "base/list.h"

/* The cost of one full slice. */
#define FAIR_TURN 1024

#define FAIR_BUCKETS 512

/* A job, embedded in the back end's record of it; inside the queue, also a client or a user. */
struct fair_node {
    struct list link;
    struct list children;
    struct list bucket_link;
    struct fair_node *parent;
    uint64_t key;
    uint32_t spent;
};

struct fair_queue {
    struct fair_node root;
    struct list buckets[FAIR_BUCKETS];
    struct list spares;
    uint32_t user_count; /* of those with a job in the queue */
};

void fair_queue_init(struct fair_queue *queue);

/* The queue is empty. */
void fair_queue_destroy(struct fair_queue *queue);

/* Returns 0 or -ENOMEM. It allocates only when more clients are waiting than ever before. */
int fair_queue_push(struct fair_queue *queue, struct fair_node *job, uint32_t user,
                    uint64_t client);

/* The job whose turn it is, or NULL. It stays in the queue. */
struct fair_node *fair_queue_peek(const struct fair_queue *queue);

/* Any queued job of this client, or NULL. */
struct fair_node *fair_queue_find(const struct fair_queue *queue, uint64_t client);

/* Accounts for a slice of a queued job, at a cost from 1 to FAIR_TURN. */
void fair_queue_charge(struct fair_node *job, uint32_t cost);

void fair_queue_remove(struct fair_queue *queue, struct fair_node *job);

#endif
